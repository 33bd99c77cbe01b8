"""A window model with its guards: the signal check before it, and its ground after."""

import math

import numpy as np

from edge.arrays import Floats
from edge.errors import BackendError, InputError
from edge.models.ground import GroundCheck
from edge.models.model import Model
from edge.monitor.block_check import STOPPED_G, too_quiet
from edge.monitor.signal_check import signal_faults
from edge.monitor.verdict import Verdict

LEAST_CONFIDENCE = 0.7
HIGHEST_WEAR_LEVEL = 6
# A sensor that is dead for a quarter of a window is dead for one whole piece of it.
PIECES = 8


class WindowJudge:
    def __init__(self, model: Model) -> None:
        self._model, self._manifest = model, model.manifest
        if self._manifest.ground is None:
            raise InputError(f"{self._manifest.name} judges blocks, not windows")
        self._ground = GroundCheck(self._manifest.ground, model.window_samples)
        conditions = np.array(self._manifest.conditions)
        self._same_condition = (conditions[:, None] == conditions).astype(np.float32)

    def judge(self, windows: Floats) -> list[Verdict]:
        """One verdict for each row of (n, samples). It never raises."""
        faults = _piecewise_faults(windows) | signal_faults(windows)
        with np.errstate(all="ignore"):
            rms_g = [each if math.isfinite(each) else None for each in windows.std(axis=1).tolist()]
        verdicts = {
            row: Verdict("sensor_fault", rms_g[row], reason=why) for row, why in faults.items()
        }
        if sound := [row for row in range(len(windows)) if row not in faults]:
            judged = self._judge_sound(windows[sound], [rms_g[row] for row in sound])
            verdicts.update(zip(sound, judged, strict=True))
        return [verdicts[row] for row in range(len(windows))]

    def _judge_sound(self, windows: Floats, rms_g: list[float | None]) -> list[Verdict]:
        try:
            probabilities = self._model.predict(windows)
        except BackendError as error:
            return [Verdict("unknown", each, reason=f"inference failed: {error}") for each in rms_g]
        objections = self._ground.objections(windows, probabilities.argmax(axis=1))
        return [self._verdict(*row) for row in zip(probabilities, objections, rms_g, strict=True)]

    def _verdict(
        self, probabilities: Floats, objection: str | None, rms_g: float | None
    ) -> Verdict:
        manifest, best = self._manifest, int(probabilities.argmax())
        # Doubt between two sizes of one fault, or two levels of wear, is no doubt about the part.
        confidence = float(probabilities @ self._same_condition[best])
        if math.isnan(confidence):
            objection = "inference failed: the network's output is not finite"
        elif objection is None and manifest.task == "fault" and confidence < LEAST_CONFIDENCE:
            objection = "the model is in doubt between conditions"
        if objection and (rms_g or 0) < STOPPED_G:
            return Verdict("stopped", rms_g, reason=too_quiet(rms_g or 0))
        if objection:
            return Verdict("unknown", rms_g, reason=objection)
        # A model may have any number of levels; results always run from 0 to 6.
        level = math.ceil(best * HIGHEST_WEAR_LEVEL / (len(manifest.labels) - 1))
        return Verdict(
            manifest.conditions[best],
            rms_g,
            manifest.labels[best],
            round(float(probabilities[best]), 4),
            level if manifest.task == "wear" else None,
        )


def _piecewise_faults(windows: Floats) -> dict[int, str]:
    piece_samples = windows.shape[1] // PIECES
    pieces = windows[:, : PIECES * piece_samples].reshape(-1, piece_samples)
    return {
        piece // PIECES: f"{fault} for part of the window"
        for piece, fault in signal_faults(pieces).items()
    }
