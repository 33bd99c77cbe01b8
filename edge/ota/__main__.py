"""One check on the daemon's behalf: `python -m edge.ota JSON`."""

import logging
import sys
from pathlib import Path

from edge.errors import EdgeError
from edge.ota.check import Check
from edge.ota.config import UpdateConfig
from edge.ota.installed import Installed
from edge.settings import Settings


class Request(Settings):
    config: UpdateConfig
    state: Path
    device: str


if __name__ == "__main__":
    logging.disable()  # The daemon takes standard error as the cause.
    request = Request.model_validate_json(sys.argv[1])
    try:
        Check(request.config, Installed(request.state), request.device, shadowed=True).run()
    except (EdgeError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
