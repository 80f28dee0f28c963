"""ci/bench rewrites only the parts that it is asked for, and a crash gives no figures."""

import os
import shutil
import subprocess
import sys

import pytest
from sdtest import PREFIX, ROOT

PAGE = "# Figures\n\n<!-- one -->\n## Old one\n\n<!-- two -->\n## Old two\n\n"
SECTION = "print_section('New', 'How', ['Ratio'], [[2]])"


@pytest.fixture
def bench(tmp_path):
    """Runs ci/bench in a checkout whose benchmark `one` is the given code."""
    for folder in ("ci/benchmarks", "docs"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("ci/bench", "ci/stages.sh", "ci/benchmarks/common.py"):
        shutil.copy(ROOT / file, tmp_path / file)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "ci/benchmarks/two.py").write_text("raise SystemExit('not asked for')")
    page = tmp_path / "docs/figures.md"
    page.write_text(PAGE)

    def run(code):
        (tmp_path / "ci/benchmarks/one.py").write_text(f"from common import *\n{code}\n")
        env = {**os.environ, "SHAKEDOWN_PREFIX": str(PREFIX)}
        return subprocess.run([tmp_path / "ci/bench", "one"], env=env).returncode, page.read_text()

    return run


def test_only_the_named_part_is_rewritten(bench):
    assert bench(SECTION) == (0, PAGE.replace("Old one", "New\n\nHow\n\n| Ratio |\n|---|\n| 2 |"))


@pytest.mark.parametrize(
    "first",
    [
        "run('sh', '-c', 'kill -KILL $$', expected=[0, 1])",
        "with daemon('sh', '-c', 'kill -KILL $$') as server: server.wait()",
        "print('listening on 127.0.0.1:1')",
    ],
)
def test_a_crash_or_a_stray_line_leaves_the_page_alone(bench, first):
    assert bench(f"{first}\n{SECTION}") == (1, PAGE)
