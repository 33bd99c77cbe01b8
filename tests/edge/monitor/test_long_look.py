import numpy as np
import pytest

import edge
from edge.monitor.blocks import analyse
from edge.monitor.facts import MachineFacts
from edge.monitor.long_look import LongLook
from tests.support.signals import simulate

RATE_HZ = 12000
FACTS = MachineFacts(rpm=1797, bearing="6205")


@pytest.fixture(scope="module")
def model():
    return edge.load_model("envelope", "native")


def seconds(count, **motor):
    return simulate(count * RATE_HZ, RATE_HZ, **motor).reshape(count, -1)


FAINT = seconds(6, fault="outer_race", impact_g=0.1)


def conditions(look, model, blocks, first=0, facts=FACTS):
    return [
        look.analyse(block, nth * RATE_HZ, facts, model).verdict.condition
        for nth, block in enumerate(blocks, first)
    ]


def test_a_fault_too_faint_for_a_block_is_found_in_five(model):
    assert {analyse(each, RATE_HZ, FACTS, model).verdict.condition for each in FAINT} == {"healthy"}
    assert conditions(LongLook(RATE_HZ, True), model, FAINT) == ["healthy"] * 4 + ["abnormal"] * 2


def test_a_sound_motor_stays_healthy(model):
    blocks = seconds(30, knocks_per_s=0.3)
    assert set(conditions(LongLook(RATE_HZ, True), model, blocks)) == {"healthy"}


@pytest.mark.parametrize(("first", "rpm"), [(6, 1797), (5, 1720)], ids=["gap", "speed"])
def test_a_finding_does_not_outlast_the_run_it_came_from(model, first, rpm):
    look, facts = LongLook(RATE_HZ, True), MachineFacts(rpm=rpm, bearing="6205")
    assert conditions(look, model, FAINT[:5])[-1] == "abnormal"
    assert conditions(look, model, seconds(1, rpm=rpm), first, facts) == ["healthy"]


def test_a_finding_does_not_hide_a_dead_sensor(model):
    blocks = [*FAINT[:5], np.zeros(RATE_HZ, np.float32)]
    assert conditions(LongLook(RATE_HZ, True), model, blocks)[-2:] == ["abnormal", "sensor_fault"]
