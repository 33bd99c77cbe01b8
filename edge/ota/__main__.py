"""One check on the daemon's behalf: `python -m edge.ota JSON`."""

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
    request = Request.model_validate_json(sys.argv[1])
    try:
        Check(request.config, Installed(request.state), request.device, shadowed=True).run()
    except (EdgeError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
