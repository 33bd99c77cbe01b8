"""Scores a run's weights, or an exported model, on a test part."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge.arrays import Floats
from edge.errors import InputError
from edge.models.loading import load_model
from edge.settings import read_settings
from train.config import Stress, TrainConfig
from train.dataset import Dataset, Shared
from train.run import open_run
from train.scoring import Predict, Scores, score
from train.transform import add_white_noise


@dataclass(frozen=True)
class Evaluation:
    subject: str
    shared: Shared
    conditions: list[str]
    test: Scores
    stress: dict[str, Scores]

    def summary(self) -> dict[str, Any]:
        stress = {name: scores.accuracy for name, scores in self.stress.items()}
        return {
            "subject": self.subject,
            "shared": self.shared,
            **self.test.model_dump(),
            "stress": stress,
        }


def evaluate(
    run_or_config: Path,
    model_name: str | None,
    data_folder: Path | None,
    backend: str,
    precision: str,
    hop_samples: int | None,
) -> Evaluation:
    if run_or_config.is_dir():
        run = open_run(run_or_config)
        config, dataset = run.config, run.dataset(data_folder)
        subject, predict = f"{config.name} in PyTorch", run.predictor()
    elif model_name is None:
        raise InputError(f"{run_or_config} is not a run folder; with a config, give --model too")
    else:
        config = read_settings(run_or_config, TrainConfig)
        dataset = config.dataset(data_folder or Path(os.environ.get("EDGE_DATA", "data")))
    if model_name is not None:
        model = load_model(model_name, backend, precision)
        for name in ("labels", "rate_hz", "window_samples"):
            ours, theirs = getattr(model, name), getattr(dataset, name)
            if ours != theirs:
                raise InputError(f"{name} is {ours} in the model but {theirs} in the data")
        subject, predict = (
            f"{model.manifest.name} on {model.backend} in {model.precision}",
            model.predict,
        )
    test = score(predict, dataset.batches("test", hop_samples), dataset.labels)
    stress = stress_scores(predict, dataset, config.stress, hop_samples)
    return Evaluation(subject, dataset.shared, list(dataset.conditions.values()), test, stress)


def stress_scores(
    predict: Predict, dataset: Dataset, stresses: dict[str, Stress], hop_samples: int | None = None
) -> dict[str, Scores]:
    random = np.random.default_rng(0)

    def stressed(windows: Floats, stress: Stress) -> Floats:
        if stress.snr_db is not None:
            windows = add_white_noise(windows, stress.snr_db, random)
        return windows * np.float32(stress.gain)

    return {
        name: score(
            predict,
            (
                (stressed(windows, stress), classes)
                for windows, classes in dataset.batches("test", hop_samples)
            ),
            dataset.labels,
        )
        for name, stress in stresses.items()
    }
