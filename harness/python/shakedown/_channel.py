"""The job's end of the channel to its watch."""

from __future__ import annotations

import os

# Test suites and event loops replace parts of `socket` and `os`, but not of these.
from _socket import AF_UNIX, MSG_NOSIGNAL, SOCK_STREAM, socket
from posix import getpid

__all__ = ["ADDRESS", "ask", "getpid", "one_line"]

_NAME = os.environ.get("SHAKEDOWN_CHANNEL")
ADDRESS = "\0" + _NAME if _NAME else None
TEXT_SIZE_MAX = 1000


def one_line(text: str) -> str:
    """As much of the text as a request can carry."""
    data = text.encode(errors="backslashreplace")[:TEXT_SIZE_MAX]
    return data.decode(errors="ignore").translate({0: " ", 10: " ", 13: " "})


def ask(*requests: str) -> str | None:
    """What follows "ok" in the answer to the last request. None if it was refused, or there is no
    watch: a job must not fail because its watch has.

    Each call has a connection of its own, so threads and forks share nothing.
    """
    if ADDRESS is None:
        return None
    try:
        answer = _exchange(ADDRESS, requests)
    except OSError:
        return None
    return answer[3:] if answer.startswith("ok") else None


def _exchange(address: str, requests: tuple[str, ...]) -> str:
    connection = socket(AF_UNIX, SOCK_STREAM)
    try:
        connection.settimeout(None)
        connection.connect(address)
        connection.sendall("".join(f"{request}\n" for request in requests).encode(), MSG_NOSIGNAL)
        answers = b""
        while answers.count(b"\n") < len(requests):
            more = connection.recv(4096)
            if not more:
                return ""
            answers += more
        return answers.split(b"\n")[-2].decode(errors="replace")
    finally:
        connection.close()
