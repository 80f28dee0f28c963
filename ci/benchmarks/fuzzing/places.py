"""Finds every place where mrt can be mutated, and rewrites its source with a switch at each."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# What is not code of the product: comments, literals, preprocessor lines and defect switches.
NOT_CODE = re.compile(
    r"""//.* | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | ^\#(?:.*\\\n)*.*
      | if\ \(MRT_DEFECT\(\w+\)\)[^;]*(?=;)""",
    re.VERBOSE | re.MULTILINE,
)
# A flipped assertion fails whenever it is reached, which would only raise the score.
ASSERTION = re.compile(r"\b(?:assert|_Static_assert)\([^;]*")
COMPARISON = re.compile(r"(?<=\s)(?:[=!<>]=|[<>])(?=\s)")
CALL_STATEMENT = re.compile(r"(?:[;{}):]|\belse)\s+((?:\w+(?:\([^()]*\))?(?:->|\.))*\w+)\(")
CLEANUP = re.compile(r"\b(?:(?:SD|MRT)_AUTO\w*|SD_CLEANUP|json_auto_t)\b[^=;]*?(\w+)\s*=")
HOLD = re.compile(r"\bMRT_HOLD\(")
# The first pattern that matches the callee, or the declaration, names the kind of a drop.
DROPS = {
    "unlock": r"mutex_unlock",
    "signal": r"cond_signal|cond_broadcast|sem_post|eventfd_write|kill|wake_|signal_|[_>]signal",
    "close": r"close|shutdown|unlink|rmdir|remove_tree|_AUTO_FD",
    "release": r"(?i)release|free(?!ze)|destroy|deallocate|munmap|decref|give_back"
    r"|(?:value|trials|handles)_clear|handles_remove|_AUTO|_CLEANUP|json_auto_t",
}
KINDS = [*reversed(DROPS), "comparison"]


@dataclass(frozen=True)
class Place:
    number: int
    kind: str
    file: str
    line: int
    text: str  # from the start of its line to the end of what is mutated

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.text}"


@dataclass(frozen=True)
class Edit:
    kind: str
    end: int  # of what is mutated
    at: int
    text: str  # with "{}" for the number of the place
    removed: int = 0


def blank(pattern: re.Pattern[str], source: str) -> str:
    return pattern.sub(lambda match: re.sub(r".", " ", match[0]), source)


def end_of_expression(code: str, at: int, enders: tuple[str, ...] = ()) -> int:
    """The first semicolon, unmatched bracket or one of `enders` that is in no bracket."""
    depth = 0
    while depth > 0 or not code.startswith((";", ")", "]", "}", *enders), at):
        depth += (code[at] in "([{") - (code[at] in ")]}")
        at += 1
    return at


def kind_of_drop(text: str) -> str | None:
    return next((kind for kind, pattern in DROPS.items() if re.search(pattern, text)), None)


def find_edits(source: str) -> Iterator[Edit]:
    code = blank(ASSERTION, blank(NOT_CODE, source))
    for match in COMPARISON.finditer(code):
        # ^ binds less tightly than any comparison, so it negates the whole of one.
        end = end_of_expression(code, match.end(), ("&&", "||", "?", ":", ","))
        yield Edit("comparison", end, end, " ^ mutant({})")
    for match in CALL_STATEMENT.finditer(code):
        end = end_of_expression(code, match.end()) + 1
        if code[end] == ";" and (kind := kind_of_drop(match[1])):
            yield Edit(kind, end, match.start(1), "mutant({}) ? (void)0 : (void)")
    for match in CLEANUP.finditer(code):
        empty_byte = -1 if "_AUTO_FD" in match[0] else 0
        text = f" MUTANT_SCOPE({{}}, {match[1]}, {empty_byte});"
        after = end_of_expression(code, match.end()) + 1
        yield Edit(kind_of_drop(match[0][: -len(match[1]) - 2]) or "", match.end(1), after, text)
    for match in HOLD.finditer(code):
        end = end_of_expression(code, match.end()) + 1
        yield Edit("unlock", end, match.start(), "MUTANT_HOLD({}, ", len(match[0]))


def mutate(runtime: Path) -> tuple[list[Place], dict[Path, str]]:
    """The places of every source file below `runtime`, and the new text of those that have any."""
    places: list[Place] = []
    texts = {}
    for path in sorted(runtime.rglob("*.[ch]")):
        name = path.relative_to(runtime)
        if "tests" in name.parts or name.stem == "defect":
            continue
        source = path.read_text()
        pieces, copied = ["#include <switch.h>\n#line 1\n"], 0
        for edit in sorted(find_edits(source), key=lambda edit: edit.at):
            before = source[: edit.end].rstrip()
            text = before.rpartition("\n")[2].strip()
            pieces += [source[copied : edit.at], edit.text.format(len(places))]
            copied = edit.at + edit.removed
            places.append(Place(len(places), edit.kind, str(name), before.count("\n") + 1, text))
        if copied:
            texts[path] = "".join([*pieces, source[copied:]])
    return places, texts
