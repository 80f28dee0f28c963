"""Triton's autotuner, unmodified, compiles and launches real kernels on the stand-in driver."""

import pytest
from sdtest import ROOT, functions

pytestmark = pytest.mark.nightly


@pytest.fixture
def tuner(field_python, driver, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRITON_LIBCUDA_PATH", str(driver.parent))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))
    return ("--", field_python, ROOT / "corpora/cuda/with_triton.py")


def test_a_flush_buffer_that_is_kept_for_each_candidate(shakedown, tuner):
    watch = ("run", "--cuda", "--mark", "^trial", *tuner)
    assert shakedown(*watch, "healthy").report["verdict"] == "clean"
    (finding,) = shakedown(*watch, "leaking").errors
    assert finding["growth"]["of"] == "CUDA device memory"
    assert finding["growth"]["per_trial"] == pytest.approx(2 << 20)
    assert {"time_candidate", "_bench"} <= functions(finding)


def test_an_endless_candidate_is_named(shakedown, tuner):
    (finding,) = shakedown("hang", "--cuda", "--timeout", 30, *tuner, "endless").errors
    assert finding["kind"] == "device-wait" and "time_candidate" in finding["summary"]
    assert [(each["name"], each["grid"]) for each in finding["kernels"]] == [
        ("endless_count", "32x1x1")
    ]
