import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge import InputError
from edge.dsp.ring import RingBuffer

writes = st.tuples(
    st.integers(0, 60),  # samples
    st.sampled_from([0, 0, 0, 0, 1, 17, -5]),  # jump in the index
    st.sampled_from([False] * 5 + [True]),  # loss of unknown length
    st.booleans(),  # whether the reader keeps up
)


@settings(max_examples=400)
@given(
    st.integers(1, 3),
    st.integers(1, 16),
    st.integers(1, 24),
    st.integers(1, 8),
    st.lists(writes, max_size=20),
)
def test_agrees_with_keeping_everything(channels, window, hop, backlog, steps):
    ring = RingBuffer(channels, window, hop, backlog)
    index = serial = gaps = overruns = cut = 0
    unbroken, waiting, began = np.empty((channels, 0)), [], None
    for count, jump, lost, take in [*steps, (0, 0, False, True)]:
        block = (serial + np.arange(count) + 10_000 * np.arange(channels)[:, None]).astype(
            np.float32
        )
        index += jump
        if began is None or jump or lost:
            gaps += began is not None
            unbroken, began, cut = unbroken[:, :0], index, 0
        ring.write(block, index, lost)
        index, serial, unbroken = index + count, serial + count, np.hstack([unbroken, block])
        while cut + window <= unbroken.shape[1]:
            waiting.append((began + cut, unbroken[:, cut : cut + window].tolist()))
            cut += hop
        overruns += len(waiting[:-backlog])
        waiting = waiting[-backlog:]
        if take:
            windows, starts = ring.take()
            assert list(zip(starts, windows.tolist(), strict=True)) == waiting
            waiting = []
        assert (ring.gaps, ring.overrun_windows, ring.due_count) == (gaps, overruns, len(waiting))


def test_taken_windows_are_not_overwritten():
    ring = RingBuffer(1, 2, 2, backlog_windows=1)
    ring.write(np.float32([[1, 2]]), 0)
    windows, _ = ring.take()
    ring.write(np.float32([[3, 4]]), 2)
    assert windows.tolist() == [[[1, 2]]]


def test_the_wrong_number_of_channels_is_named():
    with pytest.raises(InputError, match=r"\(2, n\), got \(1, 5\)"):
        RingBuffer(2, 4, 4).write(np.zeros((1, 5), np.float32), 0)
