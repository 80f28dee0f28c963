"""The pytest plug-in's options. Without them, nothing else of it is even imported.

docs/internals/pytest.md says how the parts fit together.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest

# Tells a pytest that it is the one that its watch started, and where its files are.
FOLDER_VARIABLE = "SHAKEDOWN_PYTEST"
# Taken out, so that a pytest which a test starts is not mistaken for this one.
_folder = os.environ.pop(FOLDER_VARIABLE, None)
_MARKER = (
    "shakedown(allow=None, rerun=True): for --shakedown-leaks, accept this growth for each run, "
    "as in allow='heap=64k fd=1', or never run the test again"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("shakedown", "hangs and leaks").addoption
    add("--shakedown", action="store_true", help="Fail a test that hangs, explain why, and go on")
    add(
        "--shakedown-leaks",
        action="store_true",
        help="Also rerun a test that leaves something behind, and fail it if that grows each time",
    )
    add("--shakedown-stall", metavar="S", help="How long a likely hang must last (default: 10)")
    for name, text in (
        ("cuda", "Count CUDA's objects and name its unfinished kernels"),
        ("no-cuda", "Accept that CUDA's objects are not counted"),
    ):
        add(
            f"--shakedown-{name}", action="store_const", const=name, dest="shakedown_gpu", help=text
        )
    add("--shakedown-json", metavar="FILE", help="Write shakedown's report as JSON")
    add("--shakedown-html", metavar="FILE", help="Write shakedown's report as one HTML file")
    add(
        "--shakedown-baseline",
        metavar="FILE",
        help="Accept these findings (default: shakedown-baseline.yml in the rootdir)",
    )


def _is_wanted(options: Any) -> bool:
    given = any(value for name, value in vars(options).items() if name.startswith("shakedown"))
    only_lists = ("help", "version", "collectonly", "markers", "showfixtures", "cacheshow")
    return given and not any(getattr(options, name, None) for name in only_lists)


def _is_distributed(options: Any) -> bool:
    return bool(getattr(options, "numprocesses", None) or getattr(options, "tx", None))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    """Hands over before a conftest.py has spent seconds on imports, if this process is pytest's."""
    options = early_config.known_args_namespace
    if _folder is None and _is_wanted(options):
        from shakedown.plugin import supervisor

        command = supervisor.own_command(early_config)
        supervisor.restart_if_misread(command)
        if command and not _is_distributed(options):
            status = supervisor.run(early_config, options, command)
            sys.stdout.flush()
            # Without exit handlers: that of `coverage run` would overwrite the tests' data.
            os._exit(status)
    yield


def pytest_cmdline_main(config: pytest.Config) -> int | None:
    is_worker = hasattr(config, "workerinput")
    if _folder or is_worker or not _is_wanted(config.option) or _is_distributed(config.option):
        return None
    from shakedown.plugin import supervisor

    return supervisor.run(config, config.option, supervisor.equivalent_command(config))


def pytest_configure(config: pytest.Config) -> None:
    global _folder
    config.addinivalue_line("markers", _MARKER)
    if not _is_wanted(config.option):
        return
    is_worker = hasattr(config, "workerinput")
    folder, _folder = _folder, None
    if folder:
        from shakedown.plugin import watched

        watched.register(config, folder, is_worker)
    elif not is_worker:
        from shakedown.plugin import distributed

        config.pluginmanager.register(distributed.Controller(config), "shakedown-controller")
