"""The config that `edge-learn` uses: the shipped compact models' recipes, sized to the data."""

import re
from collections import Counter
from pathlib import Path

from edge.errors import InputError
from edge.recordings import ReadOptions, list_recordings
from edge.settings import check_settings, read_settings
from train.catalogues.labelled import Labelled, class_folders
from train.catalogues.record import Record
from train.catalogues.runs import RunsToFailure
from train.config import TrainConfig
from train.dataset import Dataset, common_rate_hz

SHORTEST_WINDOW = {"labelled": 512, "runs": 2048}
# Fewer windows than this in a class give a score that means nothing.
LEAST_CLASS_WINDOWS = 10
# Links into configs/train, which is not installed.
RECIPES = {"labelled": "fault-compact.yaml", "runs": "wear-compact.yaml"}
# Sooner done, and most processors are slow in bfloat16.
SCHEDULE_CHANGES = {"labelled": {"epochs": 12, "cpu_bfloat16": False}, "runs": {}}


def plan_training(
    path: Path, name: str, options: ReadOptions, healthy: list[str], levels: int, epochs: int | None
) -> tuple[TrainConfig, Dataset]:
    """A folder that holds recordings itself is a run to failure; anything else is labelled."""
    catalogue: Labelled | RunsToFailure
    if path.is_dir() and list_recordings(path):
        if any(list_recordings(each) for each in class_folders(path)):
            raise InputError(
                f"{path} holds both recordings and folders of recordings; move the loose files "
                "into their classes, or give the CSV that lists them"
            )
        catalogue = RunsToFailure(
            kind="runs", folders=[path.absolute()], levels=levels, **dict(options)
        )
    else:
        catalogue = Labelled(
            kind="labelled", path=path.absolute(), healthy=healthy, **dict(options)
        )
    recipe = read_settings(Path(__file__).with_name(RECIPES[catalogue.kind]), TrainConfig)
    collection = catalogue.load(Path())
    window_samples = _window_samples(
        collection.records, recipe.transform.window_samples, SHORTEST_WINDOW[catalogue.kind]
    )
    schedule = dict(recipe.schedule) | SCHEDULE_CHANGES[catalogue.kind]
    content = {
        "name": re.sub(r"[^\w.-]+", "-", name).lstrip(".-") or "model",
        "catalogue": catalogue,
        "transform": dict(recipe.transform) | {"window_samples": window_samples},
        "network": recipe.network,
        "schedule": schedule | ({"epochs": epochs} if epochs else {}),
    }
    config = check_settings(content, TrainConfig, str(path))
    return config, Dataset(collection, config.split, config.transform, config.seed)


def _window_samples(records: list[Record], preferred: int, shortest: int) -> int:
    """Halved until every recording holds one with room to spare, and every class holds enough."""
    rate_hz, window_samples = common_rate_hz(records), preferred
    lengths = [(record, int(len(record.samples) / record.rate_hz * rate_hz)) for record in records]
    while True:
        windows = Counter[str]()
        for record, length in lengths:
            windows[record.label] += length // window_samples
        label, fewest = windows.most_common()[-1]
        fits = min(length for _, length in lengths) >= 1.2 * window_samples
        if fewest >= LEAST_CLASS_WINDOWS and (fits or window_samples <= shortest):
            return window_samples
        if window_samples <= shortest:
            raise InputError(
                f"too little data: class '{label}' has {fewest} window(s) of {window_samples} "
                f"samples, and needs {LEAST_CLASS_WINDOWS}; add longer or more recordings"
            )
        window_samples //= 2
