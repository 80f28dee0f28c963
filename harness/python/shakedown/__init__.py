"""Tells shakedown where a job's trials end, and which phase the job is in.

In a job that is not watched, all of this does nothing. Any thread or child process may call it.

PYTEST_DONT_REWRITE (or pytest warns a script that imports this before it calls pytest.main)
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from shakedown import _channel

__all__ = ["is_watched", "mark", "phase"]


def is_watched() -> bool:
    """Whether this process was started under shakedown."""
    return _channel.ADDRESS is not None


def mark() -> None:
    """Ends a trial. It returns once shakedown has counted what the job holds."""
    _channel.ask("mark")


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Names a part of the job, for the findings made in it. Phases nest."""
    began = _channel.ask(f"begin {_channel.one_line(name) or '?'}") is not None
    owner = _channel.getpid()
    try:
        yield
    finally:
        # A forked child that leaves the block must not end its parent's phase.
        if began and _channel.getpid() == owner:
            _channel.ask("end")
