"""What `edge diagnose` and `edge trend` do."""

from pathlib import Path
from typing import cast

from edge.cli.console import console, print_json, print_report
from edge.errors import InputError
from edge.models.model import Model
from edge.monitor.blocks import Analysis
from edge.monitor.facts import MachineFacts
from edge.monitor.history import History, persistence_blocks
from edge.monitor.recording import diagnose, first_stretch
from edge.recordings import ReadOptions, list_recordings, open_recording
from edge.reports.wording import Result, details, headline, trend_changes, trend_lead

MOST_UNREAD_AT_START = 3  # More means that an option is missing, not that a file is damaged.


def diagnose_files(
    files: list[Path],
    options: ReadOptions,
    facts: MachineFacts,
    model: Model,
    report: Path | None,
    json: bool,
) -> None:
    results, pngs, unread = [], dict[str, bytes](), []
    if report:
        from edge.reports.findings import signal_picture, write_diagnosis_page
    for path in files:
        try:
            recording = open_recording(path, options)
            diagnosis = diagnose(recording, facts, model)
        except InputError as error:  # One bad file must not cost the others their results.
            unread.append(str(error))
            continue
        results.append(result := diagnosis.result)
        if json:
            print_json(result)
        else:
            console().print(headline(result), *details(result), sep="\n  ", soft_wrap=True)
        if report:
            pngs |= signal_picture(
                result, diagnosis.analysis or first_stretch(recording), diagnosis.facts
            )
    if report and results:
        write_diagnosis_page(report, results, pngs)
    if unread:
        raise InputError("\n".join(unread))


def trend_folder(
    folder: Path,
    options: ReadOptions,
    facts: MachineFacts,
    model: Model,
    interval_s: float | None,
    learn_blocks: int,
    report: Path | None,
    json: bool,
) -> None:
    if not (paths := list_recordings(folder)):
        raise InputError(f"{folder} holds no recordings")
    history, results, unread, shown = History(), list[Result](), [], None
    for index, path in enumerate(paths):
        try:
            diagnosis = diagnose(open_recording(path, options), facts, model)
        except InputError as error:
            unread.append(str(error))
            if not results and len(unread) == MOST_UNREAD_AT_START:
                raise
            continue
        analysis = cast(Analysis, diagnosis.analysis)
        result = diagnosis.result | history.update(
            analysis, diagnosis.facts, learn_blocks, persistence_blocks(interval_s)
        )
        result |= {
            "file": path.name,
            "index": index,
            "time_s": interval_s and index * interval_s,
            "rms_g": diagnosis.result["rms_g"],
        }
        results.append(result)
        if json:
            print_json(result)
        if shown is None or (analysis.levels_db and result["condition"] != "stopped"):
            shown = result, analysis, diagnosis.facts
    if shown and not json:
        print_report({"What changed": trend_changes(results)}, trend_lead(results))
    if shown and report:
        from edge.reports.findings import signal_picture, write_trend_page

        write_trend_page(report, folder.resolve().name, results, signal_picture(*shown))
    if unread:
        more = f" ({len(unread) - 1} more files were left out too)" * (len(unread) > 1)
        raise InputError(unread[0] + more)
