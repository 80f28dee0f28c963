"""How many lines of the runtime the committed fuzz corpora reach."""

from __future__ import annotations

import json
import re

from common import SHAKEDOWN, print_section, run

PARTS = {
    "The codec": r"wire/",
    "Objects": r"object/",
    "Streams": r"device/(cpu_)?stream\.c",
    "The tracker": r"rpc/tracker/",
    "The server's logic": r"rpc/server/(?!process_spawner|session_process|link|libraries)",
    "The whole server": r"rpc/server/",
}


def part_row(name: str, files: list[list[str]]) -> list[object]:
    own = [row for row in files if re.match("harness/runtime/" + PARTS[name], row[0])]
    lines, reached = (sum(int(row[column]) for row in own) for column in (1, 2))
    return [name, lines, f"{reached / lines:.1%}"]


def main() -> None:
    report = json.loads(run(SHAKEDOWN, "fuzz", "coverage", "--json", "-"))
    print_section(
        "Coverage of the corpora",
        "`shakedown fuzz coverage`. The server's logic leaves out the four files that fork "
        "sessions, link uploaded archives and load `--load-library`.",
        ["Part", "Lines", "Reached"],
        (part_row(name, report["tables"][0]["rows"]) for name in PARTS),
    )


if __name__ == "__main__":
    main()
