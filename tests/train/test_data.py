"""Splits, transforms and the data set that joins them."""

import tracemalloc

import numpy as np
import pytest

from edge import InputError
from edge.models.preprocessing import Bands, Image
from tests.support.signals import noise
from train.catalogues import Cwru
from train.catalogues.record import Collection, Record
from train.dataset import Dataset
from train.splits import Grouped, Load, Paper, Time
from train.transform import Augmentation, Transform

TRANSFORM = Transform(window_samples=100)


def records(per_class, bearings=None, samples=2000):
    return [
        Record(
            f"{label}{nth}",
            label,
            noise(samples, seed=nth),
            1000,
            bearing=bearings and f"{label}-{nth % bearings}",
            load=str(nth),
        )
        for label in "ab"
        for nth in range(per_class)
    ]


def dataset(some, split, transform=TRANSFORM, seed=0):
    return Dataset(Collection(some, {"a": "healthy", "b": "ball"}, ""), split, transform, seed)


def covered(spans):
    return {
        (record, at)
        for record, start, stop in zip(spans.record, spans.start, spans.stop, strict=True)
        for at in range(start, stop)
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("some", "split", "shared"),
    [
        (records(2), Grouped(), "bearings"),
        (records(12), Grouped(), "bearings"),
        (records(12, bearings=1), Grouped(), "bearings"),
        (records(12, bearings=6), Grouped(), "nothing"),
        (records(1), Time(kind="time"), "recordings"),
        (records(3, bearings=1), Load(kind="load", train=[0], test=[2]), "bearings"),
        (records(1), Paper(kind="paper"), "windows"),
    ],
)
def test_no_sample_is_in_two_parts_and_what_is_shared_is_stated(some, split, shared, seed):
    divided = dataset(some, split, seed=seed)
    parts = [covered(part) for part in divided.parts]
    assert all(parts)
    assert len(set.union(*parts)) == sum(map(len, parts))
    assert divided.shared == shared


def test_the_time_split_tests_on_the_last_30_percent_only():
    train, validation, test = dataset(records(1), Time(kind="time")).parts
    assert [part.stop[0] for part in (train, validation, test)] == [1260, 1400, 2000]


def test_the_papers_balanced_split_has_as_many_of_each_class():
    some = records(4)[:5]
    _, _, test = dataset(some, Paper(kind="paper", hop_samples=10, balanced=True)).parts
    assert np.bincount(test.record // 4).tolist() == [57, 57]


def test_training_draws_stay_inside_the_training_part_and_are_balanced():
    ramp = np.arange(2000, dtype=np.float32)
    some = [Record(str(nth), "ab"[nth == 0], ramp, 1000) for nth in range(6)]
    windows, classes = dataset(some, Time(kind="time")).draw(4000, np.random.default_rng(0))
    assert (windows.min().round(), windows.max().round()) == (0, 1259)
    assert classes.mean() == pytest.approx(0.5, abs=0.03)


def test_memory_does_not_grow_with_overlap():
    large = dataset(records(2, samples=60_000), Grouped(), Transform(window_samples=1024))
    tracemalloc.start()
    count = sum(len(windows) for windows, _ in large.batches("test", hop_samples=4))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < count * 1024 * 4 / 20


def test_mixed_rates_all_pass_through_the_resampler():
    some = [*records(2), Record("fast", "a", noise(8000), 4000)]
    assert {(each.rate_hz, len(each.samples)) for each in dataset(some, Grouped()).records} == {
        (900, 1800)
    }


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (noise(99), "odd lasts 0.099 s"),
        (np.float32([*noise(500), np.nan]), "odd: the signal holds NaN"),
        (np.float32([*noise(500), *[0] * 100, *noise(500)]), "odd: the signal is flat near 0.50 s"),
    ],
)
def test_an_unusable_recording_is_named(extra, named):
    with pytest.raises(InputError, match=named):
        dataset([*records(2), Record("odd", "a", extra, 1000)], Grouped())


def test_a_class_with_one_recording_is_named():
    with pytest.raises(InputError, match="class 'b' has no recording to spare"):
        dataset(records(2)[:3], Grouped())


def test_each_augmentation_does_what_it_says():
    def changed(**settings):
        augmentation = Augmentation(**settings)
        sine = np.sin(
            2 * np.pi * 0.1 * np.arange(augmentation.source_samples(1000)), dtype=np.float32
        )
        return augmentation.apply(np.tile(sine, (200, 1)), 1000, np.random.default_rng(0))

    plain = changed()
    assert changed(gain=2).std(axis=1).max() / plain.std() == pytest.approx(2, rel=0.03)
    assert np.abs(changed(offset_g=3).mean(axis=1)).max() == pytest.approx(3, rel=0.03)
    assert set(np.sign(changed(flip=True)[:, 2])) == {-1, 1}
    noise_power = (changed(snr_db=(-4, -4), noisy_fraction=1) - plain).var()
    assert 10 * np.log10(plain.var() / noise_power) == pytest.approx(-4, abs=0.05)
    assert 3 < np.std(20 * np.log10(changed(tilt_db=5).std(axis=1))) < 6
    peaks = set(np.abs(np.fft.rfft(changed(speed=0.1))).argmax(axis=1))
    assert len(peaks) > 1
    assert peaks <= set(range(90, 111))


def test_the_image_is_the_papers_equation_2():
    window = noise(1, 4096)
    pixels = np.round((window - window.min()) / (window.max() - window.min()) * 255)
    np.testing.assert_allclose((Image().build(4096)(window) + 1) * 127.5, pixels, atol=1e-3)


def test_features_are_standardised_on_training_windows_only():
    some = records(1, samples=20_000)
    for each in some:
        each.samples[14_000:] *= 100
    divided = dataset(
        some, Time(kind="time"), Transform(window_samples=256, preprocessing=Bands(bands=8))
    )
    prepare = divided.preprocessing.build(256)
    assert abs(prepare(next(divided.batches("train"))[0]).mean()) < 0.2
    assert prepare(next(divided.batches("test"))[0]).mean() > 10


def test_the_cwru_catalogue(data):
    papers = Cwru(kind="cwru").load(data)
    assert sorted(each.label for each in papers.records) == sorted(papers.conditions)
    parts = Cwru(kind="cwru", rate_hz=12000, loads_hp=[0, 1], classes="parts").load(data)
    assert (len(parts.records), len({each.bearing for each in parts.records})) == (18, 9)
    with pytest.raises(InputError, match=r"110\.mat is missing: run `edge-train fetch cwru`"):
        Cwru(kind="cwru", loads_hp=[1]).load(data)
