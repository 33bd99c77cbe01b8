import subprocess
from pathlib import Path

import pytest

import firmware_bridge
from tests.support.commands import program


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    library, built = (
        Path(firmware_bridge.__file__).with_name("c"),
        tmp_path_factory.mktemp("c") / "firmware",
    )
    strict = [
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Wconversion",
        "-Werror",
        "-fsanitize=address,undefined",
    ]
    sources = Path(__file__).with_name("firmware.c"), library / "bearing_frame.c"
    subprocess.run([program("gcc"), *strict, "-I", library, *sources, "-o", built], check=True)
    return built
