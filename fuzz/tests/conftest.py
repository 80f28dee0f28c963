"""Fuzzers as a user would build them, and what the fuzz tests share."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from sdtest import LIBEXEC

SOURCE = Path(__file__).parent / "programs" / "planted.c"
COMPILERS = {"libfuzzer": "clang-14", "afl": "afl-clang-fast"}


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def build_planted(tmp_path_factory):
    built = {}

    def build(engine, *flags):
        need(shutil.which(COMPILERS[engine]), COMPILERS[engine])
        if (engine, flags) not in built:
            program = built[engine, flags] = tmp_path_factory.mktemp(engine) / "planted"
            command = [COMPILERS[engine], "-g", "-O1", "-fsanitize=fuzzer,address", *flags]
            subprocess.run([*command, SOURCE, "-o", program], check=True, capture_output=True)
            program.with_suffix(".dict").write_text('"!"\n"?"\n"!?"\n')
        return built[engine, flags]

    return build


@pytest.fixture(params=sorted(COMPILERS))
def engine(request):
    return request.param


@pytest.fixture
def planted(build_planted, engine):
    return build_planted(engine)


@pytest.fixture
def seeds(tmp_path):
    """Makes a folder of starting inputs."""

    def make(*inputs):
        folder = tmp_path / "seeds"
        folder.mkdir()
        for number, contents in enumerate(inputs):
            (folder / str(number)).write_bytes(contents)
        return folder

    return make


@pytest.fixture
def installed_targets():
    need((LIBEXEC / "fuzz" / "afl").is_dir(), "a build with SHAKEDOWN_FUZZERS")
