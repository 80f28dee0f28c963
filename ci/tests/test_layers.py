"""Includes point one way, and the detectors know nothing of the reference runtime."""

import re

import pytest
from sdtest import LIBEXEC, MRT, ROOT, SHAKEDOWN

WATCH = {"base", "devices", "process", "report", "watch"}
DETECTORS = WATCH | {"disturb", "hang", "leak"}
MAY_INCLUDE = {
    "harness/base": {"base"},
    "harness/runtime": {"base", "runtime", "process/arch"},
    "harness/process": {"base", "process"},
    "harness/report": {"base", "process", "report"},
    "harness/devices": {"devices", "process/arch"},
    "harness/watch": WATCH,
    "harness/disturb": {"base", "process", "disturb"},
    "hang": WATCH | {"disturb", "hang"},
    "leak": WATCH | {"leak"},
    "harness/probe": DETECTORS | {"probe", "runtime/wire"},
    "harness/replay": WATCH | {"replay"},
    "harness/replay/workloads": {"base", "runtime", "replay/workloads"},
    **{
        f"fuzz/{folder}": DETECTORS | {"fuzz"}
        for folder in ("campaign", "corpus", "job", "sweep", "triage")
    },
    "fuzz/engine": DETECTORS | {"fuzz", "runtime/defect.h"},
    "ci/gate": WATCH | {"ci/gate"},
    "harness/suite": DETECTORS | {"suite", "ci/gate/baseline.h"},
}


def sources(folder):
    inner = [ROOT / other for other in MAY_INCLUDE if other.startswith(folder + "/")]
    found = [
        path
        for path in (ROOT / folder).rglob("*.[ch]")
        if "tests" not in path.relative_to(ROOT).parts
        and not any(path.is_relative_to(other) for other in inner)
    ]
    assert found
    return found


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_point_one_way(folder):
    allowed = tuple(name + "/" for name in MAY_INCLUDE[folder])
    wrong = [
        f"{path.relative_to(ROOT)}: {header}"
        for path in sources(folder)
        for header in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE)
        if not (header + "/").startswith(allowed)
    ]
    assert not wrong


@pytest.mark.parametrize(
    "folder", ["hang", "leak", "harness/process", "harness/watch", "harness/disturb", "fuzz/job"]
)
def test_detectors_do_not_name_the_runtime(folder):
    assert not [path for path in sources(folder) if re.search(r"\bmrt", path.read_text(), re.I)]


def test_only_the_defect_build_has_switches():
    trace = b"mrt_selected_defect"
    assert trace in (LIBEXEC / "mrt-workload-defects").read_bytes()
    for program in (MRT, SHAKEDOWN, LIBEXEC / "mrt-workload"):
        assert trace not in program.read_bytes(), program
