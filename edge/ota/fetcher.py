"""Downloads for TUF, from a web server or a folder, that always end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tuf.api import exceptions
from tuf.ngclient.urllib3_fetcher import Urllib3Fetcher
from urllib3.exceptions import HTTPError

import edge
from edge.errors import EdgeError

CHUNK_BYTES = 64_000


class Fetcher(Urllib3Fetcher):
    """Each chunk must arrive within `timeout_s`. Main thread only.

    A socket's timeout would let a server hold us for ever with a byte now and then.
    """

    def __init__(self, timeout_s: float) -> None:
        super().__init__(int(timeout_s) + 2, CHUNK_BYTES, f"bearing-edge/{edge.__version__}")
        self._timeout_s = timeout_s
        self.latest_url = ""

    @contextmanager
    def download_file(self, url: str, max_length: int) -> Iterator[IO[Any]]:
        def give_up(*_: object) -> None:
            raise EdgeError(
                f"the download of {url} stalled for {self._timeout_s:g} s; check the link"
            )

        self.latest_url = url
        handler = signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, self._timeout_s)
        try:
            with super().download_file(url, max_length) as file:
                signal.setitimer(signal.ITIMER_REAL, 0)
                yield file
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)

    def _fetch(self, url: str) -> Iterator[bytes]:
        try:
            for chunk in super()._fetch(url) if "://" in url else _read(Path(url)):
                signal.setitimer(signal.ITIMER_REAL, self._timeout_s)
                yield chunk
        except FileNotFoundError as error:
            raise exceptions.DownloadHTTPError("no such file", 404) from error
        except (HTTPError, exceptions.SlowRetrievalError) as error:
            raise exceptions.DownloadError(_first_cause(error)) from error


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__cause__) if error.__cause__ else error
