"""Saved reports of every shape that the tools write, for the tests of the formats."""

import json
import math

EXIT_STATUS = {"clean": 0, "findings": 1, "inconclusive": 3, "failed": 4}
HOSTILE = (
    "<script>alert(1)</script><img src=x onerror=alert(1)> ]]> --> &amp; \" ' \x1b[31m\x07\r\x9b"
    "\u202e\uffff [link](http://a.example) www.b.example @name **bold** `tick` {0} | ```\n```\n# h"
)


def frame(function, file=None, line=0, **more):
    return {"function": function, **({"file": file, "line": line} if file else {}), **more}


def stack(pid, title="reads a pipe", function="recv_job", file="/elsewhere/worker.py"):
    python = "/usr/lib/libpython3.11.so.1.0"
    frames = [frame("read", module="/lib/libc.so.6")]
    frames += [frame(f"eval_{i}", module=python) for i in range(9)]
    frames += [frame(function, file, 72, python=True), frame("main", file, 90, python=True)]
    return {"pid": pid, "tid": pid, "title": title, "frames": frames}


def finding(kind="held-open", number=1, **fields):
    return {
        "kind": kind,
        "level": "error",
        "certainty": "likely",
        "fingerprint": f"{0x9F2C41D07AB30000 + number:016x}",
        "summary": "An idle worker keeps its connection open, so the device is never offered.",
        "seen": ["no progress for 10.2 s", "descriptor 7 of pid 105 is the connection's other end"],
        "inferred": ["the worker has finished its job"],
        "advice": "Release the remote arrays when the job ends.",
        "culprit": {"pid": 105, "name": "python3 worker.py"},
        "stacks": [stack(100, function="wait_result"), stack(105)],
        **fields,
    }


def report(tool, findings=(), verdict=None, **fields):
    errors = any(each["level"] == "error" for each in findings)
    verdict = verdict or ("findings" if errors else "clean")
    head = {"format": 1, "tool": tool, "verdict": verdict, "seconds": 12.5}
    return {**head, "findings": list(findings), **fields}


def graph(count, edges, culprit=0, name="worker"):
    """`edges` holds (from, to, whether it is on the ring)."""
    nodes = [
        {"id": i, "pid": 100 + i, "tid": 100 + i, "name": name, "where": "recv_job (worker.py:72)"}
        for i in range(count)
    ]
    nodes[culprit]["culprit"] = True
    links = [{"from": a, "to": b, "label": "reads a pipe", "ring": ring} for a, b, ring in edges]
    return {"nodes": nodes, "edges": links}


def ring(count, **more):
    return graph(count, [(i, (i + 1) % count, True) for i in range(count)], **more)


def hang(picture=None):
    picture = picture or ring(6, culprit=5)
    chain = [f"pid {100 + e['from']} waits for pid {100 + e['to']}" for e in picture["edges"]]
    stacks = [stack(node["pid"], function=f"step_{node['id']}") for node in picture["nodes"]]
    found = finding(chain=chain, graph=picture, stacks=stacks, repeat="shakedown hang -- ./tune")
    return report("hang", [found], command=["python3", "tune.py", "--target", "llvm -mcpu=native"])


def series(name, kind, unit, values):
    trials = list(range(1, len(values) + 1))
    return dict(name=name, kind=kind, unit=unit, trials=trials, values=values, warmup=10)


def leak():
    heap = [int(30e6 + 2e6 * min(i, 8) / 8 + 20640 * i) for i in range(60)]
    grown = finding(
        "heap-growth",
        2,
        summary="The heap of the build worker grows with every trial.",
        growth={"per_trial": 20640, "unit": "bytes"},
        series=[series("heap of pid 105", "heap-growth", "bytes", heap)],
    )
    totals = [
        series("heap", "heap-growth", "bytes", heap),
        series("descriptors", "fd-growth", "descriptors", [9 + i % 2 for i in range(60)]),
    ]
    return report("leak", [grown], series=totals)


def fuzz():
    seconds = list(range(0, 600, 10))
    coverage = [
        {"target": target, "engine": engine, "seconds": seconds}
        | {"edges": [int(size * math.log(2 + t)) for t in seconds]}
        for target in ("packet", "tracker")
        for engine, size in (("libfuzzer", 90), ("afl", 70))
    ]
    return report("fuzz", coverage=coverage)


def probe():
    rows = [["half-upload", "passed", ""], ["killed-client", "failed", "no answer " * 20]]
    table = {"title": "Checks", "columns": ["Check", "Result", "Detail"], "rows": rows}
    table["tones"] = [["plain", "good"], ["plain", "bad"]]
    verdicts = {"half-upload": "clean", "killed-client": "findings", "restart": "skipped"}
    checks = [{"name": name, "verdict": word, "detail": "why"} for name, word in verdicts.items()]
    found = finding("no-recovery", 3, stacks=[], culprit={}, check="killed-client")
    return report("probe", [found], tables=[table], checks=checks)


def gate():
    accepted = finding(number=4, level="warning", accepted={"reason": "ticket 412"})
    checks = {
        "tuning does not hang": hang(),
        "known": report("hang", [accepted]),
        "campaign": fuzz(),
        "blind": report("leak", verdict="inconclusive", unseen=["too few trials"]),
        "broken": report("hang", verdict="failed", failure="it exited", output="Traceback\n"),
    }
    findings = [
        {**f, "gate": {"check": name}} for name, each in checks.items() for f in each["findings"]
    ]
    entries = [{"name": name, **each} for name, each in checks.items()]
    return report("gate", findings, checks=entries, unseen=["blind: too few trials"])


def hostile():
    """A gate's report with HOSTILE wherever a watched program could have put it."""
    fixed = {"verdict", "level", "certainty", "fingerprint", "tool", "tones"}

    def spoil(value, key=None):
        if isinstance(value, dict):
            return {k: spoil(v, k) for k, v in value.items()}
        if isinstance(value, list):
            return [spoil(item, key) for item in value]
        return HOSTILE if isinstance(value, str) and key not in fixed else value

    whole = gate() | {"summary": "", "notes": [""], "command": [""], "tables": probe()["tables"]}
    whole["checks"] += [{"name": "", **leak()}]
    whole["findings"] += leak()["findings"]
    return spoil(whole)


def many_findings():
    kinds = ["memory-error", "lost-memory", "data-race"]
    return report("memcheck", [finding(kinds[i % 3], i) for i in range(1000)])


def crowd():
    """500 processes: a ring of three, and a pool that waits for one of them."""
    edges = [(0, 1, True), (1, 2, True), (2, 0, True)] + [(i, 1, False) for i in range(3, 500)]
    return hang(graph(500, edges, culprit=2))


SAMPLES = {
    "clean": lambda: report("hang"),
    "hang": hang,
    "leak": leak,
    "fuzz": fuzz,
    "probe": probe,
    "gate": gate,
    "hostile": hostile,
    "many_findings": many_findings,
    "crowd": crowd,
    "long_ring": lambda: hang(ring(500, culprit=250)),
}


def render(shakedown, folder, saved, form):
    """The text of a saved report in one format."""
    (folder / "saved.json").write_text(json.dumps(saved))
    target = folder / f"out.{form}"
    outcome = shakedown("report", "saved.json", f"--{form}", target)
    assert outcome.status == EXIT_STATUS[saved["verdict"]]
    # The fixture asks for JSON itself, and the last --json wins.
    return json.dumps(outcome.report) if form == "json" else target.read_bytes().decode()
