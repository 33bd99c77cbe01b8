"""The config that `edge-learn` uses: the shipped compact models' recipes, sized to the data."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from edge.errors import InputError
from edge.recordings import ReadOptions, list_recordings
from edge.settings import check_settings
from train.catalogues.labelled import Labelled, class_folders
from train.catalogues.record import Record
from train.catalogues.runs import RunsToFailure
from train.config import TrainConfig
from train.dataset import common_rate_hz

SHORTEST_WINDOW = {"labelled": 512, "runs": 2048}
# Fewer windows than this in a class give a score that means nothing.
LEAST_CLASS_WINDOWS = 10
FAULT_RECIPE: dict[str, Any] = {
    "transform": {
        "window_samples": 8192,
        "augmentation": {
            "offset_g": 1.1,
            "gain": 2.5,
            "flip": True,
            "speed": 0.05,
            "tilt_db": 5,
            "snr_db": (-6, 10),
        },
    },
    "network": {
        "kind": "chain",
        "standardise": True,
        "layers": [
            {"channels": 16, "kernel": 32, "stride": 4, "pool": 4},
            {"channels": 32, "kernel": 3, "pool": 4},
            {"channels": 32, "kernel": 3, "pool": 2},
            {"channels": 48, "kernel": 3, "pool": 2},
            {"channels": 64, "kernel": 3},
        ],
        "global_pool": True,
    },
    "schedule": {
        "epochs": 12,
        "learning_rate": 0.01,
        "weight_decay": 0.05,
        "label_smoothing": 0.05,
    },
}
WEAR_RECIPE: dict[str, Any] = {
    "transform": {"window_samples": 8192, "preprocessing": {"kind": "bands", "bands": 64}},
    "network": {"kind": "chain", "dense": [256, 64]},
    "schedule": {
        "epochs": 10,
        "epoch_windows": 25600,
        "batch_windows": 128,
        "weight_decay": 0.05,
        "label_smoothing": 0.1,
    },
}


def config_for(
    path: Path, name: str, options: ReadOptions, healthy: list[str], levels: int, epochs: int | None
) -> TrainConfig:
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
    recipe = WEAR_RECIPE if catalogue.kind == "runs" else FAULT_RECIPE
    window_samples = _window_samples(
        catalogue.load(Path()).records,
        recipe["transform"]["window_samples"],
        SHORTEST_WINDOW[catalogue.kind],
    )
    content = recipe | {
        "name": re.sub(r"[^\w.-]+", "-", name).lstrip(".-") or "model",
        "catalogue": catalogue.model_dump(),
        "transform": recipe["transform"] | {"window_samples": window_samples},
        "schedule": recipe["schedule"] | ({"epochs": epochs} if epochs else {}),
    }
    return check_settings(content, TrainConfig, str(path))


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
