"""The time that block analysis takes for one second of signal, with wear and alarms."""

from typing import Any

from edge.arrays import Floats
from edge.bench import timing
from edge.dsp.simulator import Motor, Simulator
from edge.models.loading import load_model
from edge.monitor.blocks import analyse
from edge.monitor.facts import MachineFacts
from edge.monitor.history import History, persistence_blocks
from edge.monitor.pipeline import model_fields

RATE_HZ, DISTINCT_BLOCKS, LEARN_BLOCKS = 48000, 16, 50


def bench_blocks(seconds: float, backend: str, precision: str) -> dict[str, Any]:
    model, motor, history = load_model("envelope", backend, precision), Motor(), History()
    facts = MachineFacts(rpm=motor.rpm, bearing="6205")
    blocks = Simulator(motor, RATE_HZ).generate(DISTINCT_BLOCKS * RATE_HZ).reshape(-1, RATE_HZ)

    def judge(block: Floats) -> Floats:
        history.update(
            analyse(block, RATE_HZ, facts, model), facts, LEARN_BLOCKS, persistence_blocks(1)
        )
        return block

    (times_us,) = timing.back_to_back([timing.Subject("", "", judge)], list(blocks), seconds)
    return {
        **model_fields(model),
        "rate_hz": RATE_HZ,
        "calls": len(times_us),
        **timing.percentiles(times_us),
    }
