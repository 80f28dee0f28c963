"""In the process that runs the tests: tells the watch which one is running."""

from __future__ import annotations

import signal
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from posix import listdir
from typing import Any

import pytest

from shakedown import _channel
from shakedown.plugin.journal import Journal

RERUN_LIMITS = 3


def tell(*requests: str) -> str | None:
    answer = _channel.ask(*requests)
    while answer == "ending":
        # The verdict on this test stands, so nothing more may be reported.
        signal.pause()
    return answer


def _execnet_threads() -> set[int]:
    """The thread in which an xdist worker listens to its controller."""
    idents = (
        ident
        for ident, top in sys._current_frames().items()
        if any(frame.f_code.co_name == "_thread_receiver" for frame, _ in traceback.walk_stack(top))
    )
    # It is none of `threading`'s, but Linux makes a thread's clock from its id.
    return {~(time.pthread_getcpuclockid(ident) >> 3) for ident in idents}


def _threads() -> set[int]:
    return set(map(int, listdir("/proc/self/task")))


class Watched:
    def __init__(self, config: pytest.Config, is_worker: bool) -> None:
        self.runner_threads = _execnet_threads() if is_worker else set()
        self.between_tests = "idle" if is_worker else "test"
        has_faulthandler = config.pluginmanager.has_plugin("faulthandler")
        self.has_watchdog = has_faulthandler and float(config.getini("faulthandler_timeout") or 0)
        self.threads_before: set[int] = set()
        self.limit_s = 0.0
        self.test = ""

    def _begin(self, test: str, more_threads: set[int]) -> None:
        ignored = (f"ignore {tid}" for tid in self.runner_threads | more_threads)
        limit = [f"limit {self.limit_s}"] if self.limit_s else []
        tell(f"test {_channel.one_line(test)}", *ignored, *limit)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Iterator[None]:
        self._begin("", set())
        yield
        tell(self.between_tests)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Iterator[None]:
        self.threads_before = _threads() if self.has_watchdog else set()
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.test = nodeid
        self._begin(nodeid, _threads() - self.threads_before if self.has_watchdog else set())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Iterator[None]:
        if report.when == "teardown":
            tell(self.between_tests)
        yield

    def pytest_runtest_logfinish(self) -> None:
        self.test = ""

    def set_limit(self, seconds: float) -> None:
        self.limit_s = seconds
        if self.test:
            tell(f"limit {seconds}")

    def restart_limit(self, is_running: bool) -> None:
        """The first run has met the limit. A rerun must not fail a test that only came close."""
        if self.limit_s:
            tell(f"limit {RERUN_LIMITS * self.limit_s if is_running else 0}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """The watch keeps pytest-timeout's time: a timer in here might end any wait, for all that
        the watch can tell. Only pytest-timeout can make a timeout an expected failure, though."""
        if item.get_closest_marker("xfail"):
            return None
        is_debugging = sys.modules["pytest_timeout"].is_debugging()
        if not is_debugging or getattr(settings, "disable_debugger_detection", False):
            self.set_limit(settings.timeout)
        return True

    @pytest.hookimpl(optionalhook=True)
    def pytest_timeout_cancel_timer(self) -> None:
        self.set_limit(0)

    def pytest_enter_pdb(self) -> None:
        self.limit_s = 0
        tell("idle")


def register(config: pytest.Config, folder: str, is_worker: bool) -> None:
    watched = Watched(config, is_worker)
    config.pluginmanager.register(watched, "shakedown-watched")
    if config.option.shakedown_leaks:
        from shakedown.plugin.leaks import Leaks

        config.pluginmanager.register(Leaks(watched), "shakedown-leaks")
    if not is_worker:
        config.pluginmanager.register(Journal(config, Path(folder)), "shakedown-journal")
