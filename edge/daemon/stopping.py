import signal
import sys
from types import FrameType


class StopSignals:
    """SIGTERM and SIGINT end start-up at once, and a running daemon between two results."""

    def __init__(self) -> None:
        self._running = self._asked = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)

    def __call__(self) -> bool:
        """Whether to stop. The first call marks the end of start-up."""
        self._running = True
        return self._asked

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._running:
            sys.exit(0)
        self._asked = True
