"""The manual's commands work, and its generated parts are current.

A comment on the line before a fenced block makes it part of its page's test, which runs in one
folder from top to bottom: `<!-- file: NAME -->` saves the block, and `<!-- run: STATUS -->` runs it
in a shell and expects that exit status. Every other command line must at least be accepted.
"""

import itertools
import os
import re
import shlex
import subprocess

import pytest
from sdtest import MRT, PREFIX, ROOT, SHAKEDOWN

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(?:<!-- (file|run): (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^[ $>-]*(?:\S*/bin/)?((?:shakedown|mrt) [a-z-]+(?: .*)?)$", re.M)
SYNOPSIS = re.compile(r"\[[A-Z-]|[A-Z]\.\.\.|\b(PID|HOST:PORT)\b")


def page_name(page):
    return page.name


def blocks(page):
    return BLOCK.findall(page.read_text())


def refusal(line):
    """What the program says against a command line's options; --help stops it from running."""
    words = []
    for word in split(line):
        if word == "--" or set(word) <= set("|&;<>"):
            break
        words.append("1" if word.startswith("$") else word)
    done = subprocess.run([PREFIX / "bin" / words[0], *words[1:], "--help"], capture_output=True)
    return done.returncode and f"{line}: {done.stderr.decode()}"


def split(line):
    lexer = shlex.shlex(re.sub(r"\$\([^)]*\)", "$x", line), posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split = True
    return lexer


def command_lines(text):
    found = COMMAND.findall(text.replace("\\\n", " "))
    return [line for line in found if not SYNOPSIS.search(line)]


def test_every_command_line_is_accepted():
    texts = [text for page in PAGES for *_, text in blocks(page)]
    texts += [re.sub(r"\n +--", " --", path.read_text()) for path in ROOT.glob("ci/templates/*")]
    lines = {line for text in texts for line in command_lines(text)}
    assert len(lines) > 20
    assert not list(filter(None, map(refusal, sorted(lines))))
    assert refusal("shakedown hang --stal 5 -- true")


def test_every_gate_file_is_accepted(shakedown, tmp_path):
    texts = [text for page in PAGES for *_, text in blocks(page) if "\nchecks:" in text]
    assert texts
    for text in [*texts, (ROOT / "shakedown.yml").read_text()]:
        (tmp_path / "shakedown.yml").write_text(text)
        assert shakedown("gate", "--list").status == 0, text


def runnable_pages():
    for page in PAGES:
        tested = [text for role, _, _, text in blocks(page) if role]
        is_slow = any("import tvm" in text for text in tested)
        if tested:
            yield pytest.param(page, id=page.name, marks=[pytest.mark.nightly] * is_slow)


@pytest.mark.parametrize("page", list(runnable_pages()))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(PREFIX / "bin"), prepend=os.pathsep)
    for role, argument, _, text in blocks(page):
        if role == "file":
            (tmp_path / argument).write_text(text)
        elif role == "run":
            done = subprocess.run(
                ["bash", "-ec", text], cwd=tmp_path, stdin=subprocess.DEVNULL, timeout=600
            )
            assert done.returncode == int(argument), text


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", BLOCK.sub("", page.read_text()))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_reference_is_current():
    fresh = subprocess.check_output([ROOT / "ci/package/write-reference", PREFIX], text=True)
    assert (ROOT / "docs/reference.md").read_text() == fresh, "build the target `reference`"


@pytest.mark.parametrize("program", [SHAKEDOWN, MRT], ids=page_name)
def test_help_and_man_page_cover_every_command(program):
    page = PREFIX / f"share/man/man1/{program.name}.1"
    subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], check=True)
    shown = re.sub(".\b", "", subprocess.check_output(["mandoc", "-Tascii", page], text=True))
    listing = subprocess.check_output([program, "--help"], text=True)
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", listing, re.M)
    assert commands
    for command in commands:
        text = subprocess.check_output([program, *command.split(), "--help"], text=True)
        assert "\nExamples:\n" in text, command
        for words in [f"{program.name} {command}", *re.findall(r"^ +(--[\w-]+)", text, re.M)]:
            assert words in shown


@pytest.mark.parametrize("program", [SHAKEDOWN, MRT], ids=page_name)
def test_descriptions_are_wrapped_once(program):
    listing = subprocess.check_output([program, "--help"], text=True)
    for command in re.findall(r"^  (\w+(?: \w+)?)  ", listing, re.M):
        text = subprocess.check_output([program, *command.split(), "--help"], text=True)
        lines = text[: text.index("\n      --")].splitlines()[3:]
        for line, following in itertools.pairwise(lines):
            assert len(line) < 80, command
            if line and following and " " not in (line[0], following[0]):
                assert len(f"{line} {following.split()[0]}") > 78, command
