from collections import Counter

import numpy as np
import pytest

from edge import InputError
from tests.support.commands import call
from tests.support.signals import noise
from train.wear_levels import Snapshot, label_snapshots

LIFE = [*[1] * 40, *np.geomspace(1, 4, 20), *[2.5] * 5, *np.geomspace(4, 20, 20)]


def levels_of(rms, gain=1, offset=0):
    snapshots = [
        Snapshot(str(nth), gain * np.float32(each) * noise(2000, seed=nth) + offset, 1000)
        for nth, each in enumerate(rms)
    ]
    return label_snapshots(snapshots, "monotonic", 7).levels


def test_the_papers_method_gives_its_table_6_with_figures(data, tmp_path):
    options = "--channel", 0, "--scale", 32.768, "--method", "paper", "--plots", tmp_path, "--json"
    results = call("edge-train", "label", data / "ims_run2", *options).results
    counts = Counter(each["level"] for each in results)
    assert [counts[level] for level in range(7)] == [545, 103, 115, 51, 108, 39, 23]
    assert results[0]["file"] == "2004.02.12.10.32.39.flac"
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "features",
        "entropy",
        "levels",
        "images",
    }


def test_the_default_method_on_the_same_run(data):
    machine = "--rpm", 2000, "--orders", "7.0921,8.9079,4.1975"
    results = call(
        "edge-train", "label", data / "ims_run2", "--channel", 0, *machine, "--json"
    ).results
    levels = [each["level"] for each in results]
    assert results[800]["condition"] == "outer_race"
    assert levels[982:] == [None, None]
    assert levels[:982] == sorted(levels[:982])
    assert (levels[500], levels[600] > 0, levels[981]) == (0, True, 6)


def test_wear_never_falls_and_has_no_units():
    levels = levels_of(LIFE)
    assert levels == sorted(levels)
    assert set(levels) == set(range(7))
    assert (
        levels
        == levels_of(LIFE, gain=1000)
        == levels_of(LIFE, gain=0.001)
        == levels_of(LIFE, offset=9.8)
    )


def test_stops_and_dead_snapshots_are_left_out_and_a_knock_is_not_wear():
    life = [0.02] * 12 + LIFE
    life[20], life[30], life[31], life[60] = 15, 0, np.nan, 0.03
    levels = levels_of(life)
    assert [at for at, level in enumerate(levels) if level is None] == [*range(12), 30, 31, 60]
    assert set(levels[12:50]) == {0, None}


@pytest.mark.parametrize(
    ("life", "named"), [([1] * 60, "no wear"), ([1, 2, 4], "too few"), ([0] * 9, "every snapshot")]
)
def test_a_run_with_nothing_to_label_is_refused(life, named):
    with pytest.raises(InputError, match=named):
        levels_of(life)


def test_a_sudden_failure_skips_levels_rather_than_splitting_noise():
    assert levels_of([1] * 50 + [8] * 5) == [0] * 50 + [6] * 5
