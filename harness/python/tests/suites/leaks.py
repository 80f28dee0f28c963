import functools
import logging
import os
import subprocess
import tempfile
import threading
import warnings

import pytest

kept = []
runs = []


def test_memory():
    kept.append(bytearray(1 << 20))


def test_small_objects():
    kept.extend({"trial": str(i)} for i in range(300))


def test_descriptors():
    os.open(os.devnull, os.O_RDONLY)


def test_thread():
    threading.Thread(target=threading.Event().wait, daemon=True).start()


def test_zombie():
    os.posix_spawn("/bin/true", ["true"], {})


def test_file():
    os.close(tempfile.mkstemp()[0])


@pytest.mark.shakedown(allow="fd=1")
def test_over_its_allowance():
    os.pipe()


@pytest.mark.shakedown(allow="fd=2 heap=2M")
def test_within_its_allowance():
    kept.append(bytearray(1 << 20))
    os.pipe()


@pytest.mark.shakedown(rerun=False)
def test_excused():
    os.pipe()
    runs.append("excused")


@functools.lru_cache(maxsize=3)
def compiled(key):
    return bytearray(1 << 20)


def test_bounded_cache():
    compiled(object())


def test_garbage():
    cycle = [bytearray(1 << 20), open(os.devnull)]  # noqa: SIM115
    cycle.append(cycle)


def test_thread_that_ends_later():
    threading.Timer(1, lambda: None).start()


def test_tidy(tmp_path):
    (tmp_path / "result").write_bytes(bytes(1 << 20))
    subprocess.run(["true"], check=True)
    runs.append("tidy")


def test_noisy(subtests, record_property):
    compiled(object())
    print("x" * 100_000)
    logging.warning("%s", "y" * 100_000)
    warnings.warn("z" * 100_000, stacklevel=1)
    record_property("colour", "green")
    with subtests.test():
        pass


def test_not_repeatable():
    kept.append(bytearray(1 << 20))
    assert "once" not in runs
    runs.append("once")


class TestWideFixture:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        runs.append("server")
        yield os.pipe()
        runs.append("server ends")

    def test_uses_it(self, server):
        compiled(object())


def test_what_ran():
    assert [run for run in runs if run != "tidy"] == ["excused", "once", "server", "server ends"]
