"""The census and the history, asked for through the environment, explain real bugs."""

import os
import re
import subprocess

from sdtest import LIBEXEC


def log_of(workload, *, defect, **variables):
    program = LIBEXEC / ("mrt-workload-defects" if defect else "mrt-workload")
    command = [program, workload, *(["--defect", workload] if defect else [])]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True
    ).stderr


def events(log):
    return re.findall(r"^(\w+) 0x\w+ (.*), count", log, re.M)


def test_the_history_shows_a_release_that_destroys_the_next_tenant_of_the_address():
    log = log_of("signature-double-release", defect=True, MRT_HISTORY="integer:1")
    assert events(log)[:2] == [("integer", "created"), ("integer", "released and destroyed")]
    assert "make_guarded_block" in log
    # Whether the address is used again before the late release is up to the allocator.
    assert events(log)[2:4] in (
        [("block", "created"), ("block", "released and destroyed")],
        [("integer", "RELEASED AFTER ITS DEATH")],
    )


def test_the_history_of_a_sound_object_balances():
    log = log_of("signature-double-release", defect=False, MRT_HISTORY="integer:1")
    verbs = [verb for _, verb in events(log)]
    assert verbs == ["created", "retained", "released", "released and destroyed"]


def test_a_malformed_request_is_explained():
    assert "TYPE:N" in log_of("signature-double-release", defect=False, MRT_HISTORY="integer")


def test_the_census_names_what_is_left_at_exit():
    workload = "failed-candidate-pins-buffers"
    assert re.search(r"^ +100 failure$", log_of(workload, defect=True, MRT_CENSUS="1"), re.M)
    assert ": 0 objects are live" in log_of(workload, defect=False, MRT_CENSUS="1")
    assert log_of(workload, defect=True) == ""
