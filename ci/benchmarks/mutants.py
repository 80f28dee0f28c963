"""The mutation score: how many small faults of mrt, drawn at random, the fuzz targets catch."""

from __future__ import annotations

import argparse
import random
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from common import PREFIX, ROOT, print_section, run
from fuzzing.engines import HERE, JOBS, Outcome, Target, build_blind, libfuzzer, passes
from fuzzing.places import KINDS, Place, mutate

# No target was tuned on the survivors of this draw. Take a new seed if one ever is.
UNTUNED_SEED = 2
SOURCE_FOLDERS = ("ci", "fuzz", "hang", "harness", "leak")
# Model-labelled: a pattern for the text of a place, and why no caller can see that mutant.
EQUIVALENT = {
    r"release: pthread_(mutex|cond|condattr)_destroy\(": "glibc keeps no resource for these",
}


@dataclass
class Lane:
    """One target on one device."""

    target: Target
    device: str
    env: dict[str, str]
    timeout_s: int
    reached: bytes = b""
    corpus_s: float = 0  # how long its corpus takes

    def __str__(self) -> str:
        return f"{self.target.program.name} on {self.device}"


@dataclass
class Verdict:
    place: Place
    is_reached: bool
    catchers: dict[str, Lane] = field(default_factory=dict)  # by method

    @property
    def counts(self) -> bool:
        is_equivalent = any(re.search(pattern, str(self.place)) for pattern in EQUIVALENT)
        return bool(self.catchers) or not is_equivalent


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def copy_with_switches(copy: Path) -> list[Place]:
    places, texts = mutate(ROOT / "harness" / "runtime")
    files = [path for name in SOURCE_FOLDERS for path in (ROOT / name).rglob("*")]
    for path in [ROOT / "CMakeLists.txt", *filter(Path.is_file, files)]:
        content = texts[path].encode() if path in texts else path.read_bytes()
        write_if_changed(copy / path.relative_to(ROOT), content)
    return places


def build_targets(copy: Path, folder: Path) -> list[Target]:
    """Builds the targets that link mrt, as the build that is measured does for libFuzzer."""
    cache = (PREFIX / "fuzz" / "libfuzzer" / "CMakeCache.txt").read_text()
    names = "CMAKE_(?:BUILD_TYPE|C_COMPILER|C_FLAGS|EXE_LINKER_FLAGS)|SHAKEDOWN_SANITIZE"
    settings = dict(re.findall(rf"^({names}):\w+=(.*)", cache, re.MULTILINE))
    switch, build, programs = folder / "switch.o", folder / "build", folder / "programs"
    flags = ["-O2", "-fPIC", "-D_GNU_SOURCE", f"-I{copy / 'harness'}"]
    run("cc", *flags, "-c", HERE / "switch.c", "-o", switch)
    wrapped = re.findall(r"^WRAP\(\w+, (\w+)", (HERE / "switch.c").read_text(), re.MULTILINE)
    settings["CMAKE_C_FLAGS"] += f" -I{HERE}"
    settings["CMAKE_EXE_LINKER_FLAGS"] += f" {switch} -Wl,--wrap={',--wrap='.join(wrapped)}"
    settings |= {"BUILD_TESTING": "OFF", "SHAKEDOWN_FUZZ_VARIANT": "libfuzzer"}
    settings |= {"SHAKEDOWN_FUZZ_OUTPUT": str(programs)}
    run("cmake", "-GNinja", "-S", copy, "-B", build, *(f"-D{k}={v}" for k, v in settings.items()))
    sources = sorted((copy / "fuzz" / "targets").glob("*.c"))
    targets = [path.stem for path in sources if re.search(r"// Links: mrt\b", path.read_text())]
    # Ninja prints a compiler's errors on its standard output, which `run` would not show.
    ninja = ["ninja", "-C", build, f"-j{JOBS}", "--quiet", *(f"fuzz_{name}" for name in targets)]
    run("sh", "-c", '"$@" >&2', "sh", *ninja)
    return [Target.describe(programs / name) for name in targets]


def list_lanes(targets: list[Target], folder: Path) -> list[Lane]:
    opencl = {"SHAKEDOWN_FUZZ_DEVICE": "opencl", "POCL_CACHE_DIR": str(folder / "pocl")}
    opencl["LSAN_OPTIONS"] = "detect_leaks=0"  # as in a campaign on a device
    lanes = [Lane(target, "cpu", {}, 3) for target in targets]
    # A device compiles its kernels within an input.
    return lanes + [Lane(target, "opencl", opencl, 20) for target in targets if target.uses_device]


@dataclass
class Experiment:
    options: argparse.Namespace
    folder: Path
    places: list[Place]
    lanes: list[Lane]
    blind: dict[str, str]

    def fuzz(self, lane: Lane, method: str, seconds: float, **env: str) -> Outcome:
        options = [f"-seed={self.options.seed}", f"-timeout={lane.timeout_s}"]
        corpus = lane.target.corpora("*/")
        if method == "corpus":
            return libfuzzer(lane.target, corpus, lane.env | env, *options, "-runs=0")
        env |= lane.env | {"MUTANT_CPU_S": str(seconds)}
        if method == "blind":
            return libfuzzer(lane.target, [], env | self.blind, *options)
        return libfuzzer(lane.target, corpus, env, *options)

    def find_reach(self, lane: Lane) -> None:
        """Runs the lane with no mutant. It must find nothing, or its catches would mean nothing."""
        reached = self.folder / f"reached by {lane}"
        reached.write_bytes(bytes(len(self.places)))
        for method in self.options.methods:
            start = time.monotonic()
            outcome = self.fuzz(lane, method, self.options.seconds / 2, MUTANT_REACHED=str(reached))
            if method == "corpus":
                lane.corpus_s = time.monotonic() - start
            if outcome.status != 0:
                sys.exit(f"{outcome.output[-4000:]}\nno figures: {lane} fails with no mutant")
        lane.reached = reached.read_bytes()

    def catches(self, lane: Lane, method: str, place: Place, seconds: float) -> bool:
        switch = {"MUTANT": str(place.number)}
        outcome = self.fuzz(lane, method, seconds, **switch)
        if outcome.find is None or not passes(lane.target, outcome.find, lane.env):
            return False
        # One timeout may be the fault of a busy machine.
        return "libFuzzer: timeout" not in outcome.output or not passes(
            lane.target, outcome.find, lane.env | switch, lane.timeout_s
        )

    def judge(self, place: Place) -> Verdict:
        lanes = [lane for lane in self.lanes if lane.reached[place.number]]
        lanes = [lane for lane in lanes if lane.device == "cpu"] or lanes  # a driver starts slowly
        verdict = Verdict(place, bool(lanes))
        for method in self.options.methods:
            if method == "libfuzzer" and "corpus" in verdict.catchers:  # it starts with the corpus
                verdict.catchers[method] = verdict.catchers["corpus"]
                continue
            for lane in lanes:
                if self.catches(lane, method, place, self.options.seconds / len(lanes)):
                    verdict.catchers[method] = lane
                    break
        caught = ", ".join(f"{method} ({lane})" for method, lane in verdict.catchers.items())
        result = caught or ("SURVIVED" if lanes else "UNREACHED")
        print(f"{place.number} {place}\n    {result}", file=sys.stderr, flush=True)
        return verdict


METHODS = {"corpus": "The corpus alone", "libfuzzer": "libFuzzer", "blind": "Blind bytes"}


def make_row(name: str, places: int, drawn: list[Verdict], methods: list[str]) -> list[object]:
    counted = [verdict for verdict in drawn if verdict.counts]
    row = [name, places, len(drawn), len(counted), sum(not v.is_reached for v in counted)]
    for method in methods:
        caught = sum(method in verdict.catchers for verdict in counted)
        row.append(f"{caught} ({caught / len(counted):.0%})" if counted else "")
    return row


def print_score(options: argparse.Namespace, places: list[Place], verdicts: list[Verdict]) -> None:
    rows = [make_row("**All**", len(places), verdicts, options.methods)]
    for kind in KINDS:
        name = "A flipped comparison" if kind == "comparison" else f"A dropped {kind}"
        drawn = [verdict for verdict in verdicts if verdict.place.kind == kind]
        rows.append(make_row(name, sum(p.kind == kind for p in places), drawn, options.methods))
    print_section(
        "The mutation score",
        f"{len(verdicts)} mutants, drawn with seed {options.seed} from every place in mrt's "
        "source, its program and OpenCL included. A flip negates a comparison outside an "
        "assertion, and a drop removes a call or a cleanup by scope. Each method gets "
        f"{options.seconds:g} s of CPU for a mutant, shared by the targets that reach it: "
        "libFuzzer starts from the committed corpus, and blind bytes are random inputs. A catch "
        "is an input that fails with the mutant and passes without it. Every mutant counts as a "
        "change of behaviour, an unreached one too, unless a model-labelled rule in "
        "`ci/benchmarks/mutants.py` says why it is none. So the score is a lower bound.",
        ["Mutant", "Places", "Drawn", "Counted", "Unreached"]
        + [METHODS[method] for method in options.methods],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=UNTUNED_SEED)
    parser.add_argument("--count", type=int, default=100, help="mutants to draw")
    parser.add_argument("--only", default="", help="draw from places whose line matches this")
    parser.add_argument("--seconds", type=float, default=2, help="of CPU, for a mutant and method")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--keep", type=Path, help="a folder to build in, which is left")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(JOBS) as pool:
        folder = Path(options.keep or temporary).resolve()
        places = copy_with_switches(folder / "source")
        lanes = list_lanes(build_targets(folder / "source", folder), folder)
        experiment = Experiment(options, folder, places, lanes, build_blind(folder))
        list(pool.map(experiment.find_reach, lanes))
        lanes.sort(key=lambda lane: lane.corpus_s)
        eligible = [place for place in places if re.search(options.only, str(place))]
        drawn = random.Random(options.seed).sample(eligible, min(options.count, len(eligible)))
        print_score(options, eligible, list(pool.map(experiment.judge, drawn)))


if __name__ == "__main__":
    main()
