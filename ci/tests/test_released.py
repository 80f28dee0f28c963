"""What was released keeps working: its stored files, its library and its command lines."""

import json
import re
import shlex
import shutil
import subprocess

import jsonschema
import pytest
from sdtest import LIBEXEC, PREFIX, ROOT

RELEASE = ROOT / "corpora/released/2b6898e"
# Headers that were installed later, on purpose. Each is a promise to users from then on.
LATER_HEADERS = set()


def stored(name):
    return json.loads((RELEASE / name).read_text())


def lines(name):
    return (RELEASE / name).read_text().splitlines()


def losses(old, new, path=""):
    """The places where `new` lacks or changes something of `old`. It may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        parts = [(old[key], new.get(key), f"{path}/{key}") for key in old]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        parts = [(item, new[i], f"{path}/{i}") for i, item in enumerate(old)]
    else:
        return [] if old == new else [f"{path}: {old!r:.200} became {new!r:.200}"]
    return [loss for part in parts for loss in losses(*part)]


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


@pytest.mark.parametrize("name", ["hang.json", "leak.json", "gate.json"])
def test_a_report_opens_whole_and_converts(shakedown, tmp_path, name):
    formats = ["text", "junit", "sarif", "html", "markdown"]
    outcome = shakedown("report", RELEASE / name, *(f"--{form}={form}" for form in formats))
    assert outcome.status == 1
    assert not losses(without(stored(name), "format"), outcome.report)
    for form in formats:
        text = (tmp_path / form).read_text()
        assert all(finding["kind"] in text for finding in stored(name)["findings"]), form
    schema = json.loads((PREFIX / "share/shakedown/report.schema.json").read_text())
    jsonschema.validate(stored(name), schema)


def test_a_snapshot_gives_the_diagnosis_of_its_run(shakedown):
    outcome = shakedown("hang", "--snapshot", RELEASE / "snapshot.json")
    [then], [now] = stored("hang.json")["findings"], outcome.errors
    assert outcome.status == 1
    meaning = {key: then[key] for key in ("kind", "certainty", "fingerprint", "culprit")}
    meaning["stacks"] = [without(stack, "title") for stack in then["stacks"]]
    assert not losses(meaning, now)


def test_a_baseline_accepts_what_it_accepted(shakedown, tmp_path, monkeypatch):
    for name in ["shakedown.yml", "shakedown-baseline.yml", "tune.py", "listing.py"]:
        shutil.copy(RELEASE / name, tmp_path)
    for source in [ROOT / "corpora/leak/rpc_client.c", ROOT / "corpora/hang/result_cache.c"]:
        command = ["cc", "-g", "-O1", "-pthread", source, "-o", tmp_path / source.stem]
        subprocess.run(command, check=True)
    # The baseline was made without py-spy.
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    outcome = shakedown("gate")
    assert (outcome.status, outcome.errors) == (0, [])
    accepted = {
        (finding["gate"]["check"], finding["kind"], finding["accepted"]["reason"])
        for finding in outcome.report["findings"]
        if "accepted" in finding
    }
    then = stored("gate.json")["findings"]
    assert accepted == {(finding["gate"]["check"], finding["kind"], "known") for finding in then}
    baseline = "shakedown-baseline.yml"
    assert (tmp_path / baseline).read_bytes() == (RELEASE / baseline).read_bytes()


@pytest.fixture
def campaign(tmp_path):
    return shutil.copytree(RELEASE / "campaign", tmp_path / "campaign")


def test_a_campaign_opens_whole(shakedown, campaign):
    [find] = campaign.glob("shards/1/finds/*")
    outcome = shakedown("fuzz", "merge", "--dir", campaign)
    assert outcome.status == 1
    # These two follow the folder when it moves.
    then = without(json.loads((find / "find.json").read_text())["finding"], "input", "repeat")
    assert not losses([then], outcome.errors)
    assert outcome.errors[0]["input"] == str(find / "streams.input")
    [lane] = stored("campaign/shards/1/state.json")["lanes"]
    assert not losses([without(lane, "seconds", "edges")], outcome.report["coverage"])
    assert outcome.report["coverage"][0]["edges"][-1] == lane["edges"][-1]


def test_a_find_still_reproduces(shakedown, campaign):
    if not (LIBEXEC / "fuzz/libfuzzer").is_dir():
        pytest.skip("needs a build with SHAKEDOWN_FUZZERS")
    [find] = campaign.glob("shards/1/finds/*")
    repro = ["fuzz", "repro", find / "streams.input", "--engine", "libfuzzer"]
    [found] = shakedown(*repro, "--defect", "stale-stream").errors
    assert found["fingerprint"] == find.name
    assert shakedown(*repro).status == 0


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    command = ["cmake", "--install", PREFIX, "--component", "library", "--prefix", prefix]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return prefix


def build(installed, source, output, *options):
    query = ["pkg-config", "--cflags", "--libs", installed / "lib/pkgconfig/mrt.pc"]
    flags = shlex.split(subprocess.check_output(query, text=True))
    subprocess.run(["cc", "-Wall", "-Werror", source, *flags, *options, "-o", output], check=True)


def test_the_installed_headers_are_the_promised_ones(installed):
    folder = installed / "include/mrt"
    found = {str(path.relative_to(folder)) for path in folder.rglob("*.h")}
    assert found == {*lines("headers.txt"), *LATER_HEADERS}


def test_every_function_links_with_its_signature(installed, tmp_path):
    source = [f'#include "{header}"' for header in lines("headers.txt")]
    names = set()
    for signature in lines("signatures.txt"):
        result, name, parameters = re.fullmatch(r"(.*?)(\w+)( \(.*|)", signature).groups()
        source.append(f"{result}(*const use_{name}){parameters} = {name};")
        names.add(name)
    assert names >= set(lines("functions.txt"))
    (tmp_path / "all.c").write_text("\n".join([*source, "int main(void) { return 0; }\n"]))
    build(installed, tmp_path / "all.c", tmp_path / "all")


def test_the_manuals_example_runs(installed, tmp_path):
    build(installed, RELEASE / "example.c", tmp_path / "example")
    build(installed, RELEASE / "kernel.c", tmp_path / "kernel.so", "-shared", "-fPIC")
    output = subprocess.check_output(["./example"], cwd=tmp_path, text=True)
    assert float(re.fullmatch(r"(\S+) us per call\n", output)[1]) > 0


def refusal(words):
    """What the program says against a command line; --help stops it from running."""
    program, *rest = words[: words.index("--")] if "--" in words else words
    done = subprocess.run([PREFIX / "bin" / program, *rest, "--help"], capture_output=True)
    return done.returncode and f"{shlex.join(words)}: {done.stderr.decode()}"


def uses_of_options(text):
    """Each option of a table in the reference, with each of its choices or else a sample value."""
    samples = {"HOST:PORT": "127.0.0.1:9090"}
    for name, value, meaning in re.findall(r"^\| `(--[\w-]+) ?(.*?)` \| (.*) \|$", text, re.M):
        choices = re.search(r"\(one of: (.*?)\)", meaning) or re.search(r": (\w+ or \w+)$", meaning)
        default = re.search(r"\(default: ([\w./]+)\)", meaning)
        sample = default[1] if default else samples.get(value, "1")
        times = 2 if "may be repeated" in meaning else 1
        for choice in re.split(", | or ", choices[1]) if choices else [sample]:
            yield ([name, choice] if value else [name]) * times


def test_every_command_option_and_example_is_accepted():
    sections = re.split(r"^##+ (.*)\n", (RELEASE / "reference.md").read_text(), flags=re.M)
    texts = dict(zip(sections[1::2], sections[2::2], strict=True))
    command_lines = []
    for title, text in texts.items():
        program, *command = title.split()
        if not command:
            continue
        uses = uses_of_options(texts[program] + text)
        command_lines += [[program, *command, *use] for use in uses]
        examples = re.search(r"Examples:\n\n```text\n(.*?)```", text, re.S)[1]
        command_lines += [shlex.split(line.split(" | ")[0]) for line in examples.splitlines()]
    assert len(command_lines) > 300
    assert not list(filter(None, map(refusal, command_lines)))
    assert refusal(["shakedown", "hang", "--stal", "1"])
