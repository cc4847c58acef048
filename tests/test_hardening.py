"""Files that are hostile, too large, or saved in an unusual way."""

import gzip
import importlib
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dsim.search.shrink import trials
from dsim_traces import bundle, source, unpacking_limits
from dsim_traces.errors import UsageError
from dsim_traces.histories import edn, recording_file, text
from dsim_traces.records import Check, Violation
from sample_traces import write_trace

TOOLS = Path(__file__).parent.parent / "tools"
LEADERS = [{"node": node, "event": "leader", "term": 3} for node in ("n1", "n2")]
FRAMES = [
    {"peer": peer, "frame": frame, "state": {"x": float("nan") if frame == 1 else peer}}
    for frame in (1, 2)
    for peer in ("p1", "p2")
]
ENTRY = '{"process": 0, "type": "invoke", "f": "write", "value": %s}'
BROKEN = (Violation("p", 1, "m"),)


def lines_of(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def verify(cli, content, *flags):
    Path("file").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cli("verify", "file", *flags)


def test_a_short_run_of_the_fuzzer_finds_nothing():
    done = subprocess.run(
        [sys.executable, TOOLS / "fuzz_readers.py", "1"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count(" commands, ")) == (0, 7), done.stdout + done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="has no timer for CPU time")
@pytest.mark.parametrize(
    ("command", "failure"),
    [
        (lambda _: 0, "wrong ok"),
        (lambda _: 70, "status 70"),
        (lambda _: 2, "no cause"),
        (lambda _: print("\x1b[2J") or 1, "control character"),
        (lambda _: Path("stray").touch() or 1, "writes a file"),
        (lambda _: any(False for _ in iter(int, 1)), "hangs"),
    ],
)
def test_the_fuzzer_notices_a_command_that_misbehaves(monkeypatch, command, failure):
    monkeypatch.syspath_prepend(TOOLS)
    judge = importlib.import_module("fuzz_readers_case")
    monkeypatch.setattr(judge, "dispatch", command)
    limit_s = 0.01 if failure == "hangs" else 60
    [outcome] = judge.outcomes(judge.Case({}, [], never_ok=[["verify"]]), limit_s)
    assert failure in outcome.failure


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps,
        lambda objects: "// From n1 and n2\n" + json.dumps(objects, indent=2),
        lambda objects: "".join(json.dumps(each, indent=2) + "\n" for each in objects),
        lambda objects: "# From n1 and n2\n" + lines_of(objects),
        lambda objects: f"```json\n{lines_of(objects)}```\n",
    ],
)
@pytest.mark.parametrize(("objects", "told"), [(LEADERS, "both leader"), (FRAMES, "at frame 2")])
def test_a_log_is_read_in_any_layout(cli, saved, objects, told):
    done = verify(cli, saved(objects))
    assert (done.status, told in done.out) == (1, True)


def test_a_bad_array_of_events_is_refused_with_its_line(cli):
    start = json.dumps(LEADERS[0])
    assert "line 2: not a JSON object" in verify(cli, f"[{start},\n3]").err
    assert "line 1: the array is never closed" in verify(cli, f"[{start},\n").err


def test_a_trace_saved_as_an_array_is_named_as_one(cli):
    lines = write_trace(Path("trace")).read_bytes().splitlines()
    assert "has one object a line" in verify(cli, b"[%b]" % b",".join(lines)).err


def test_a_stored_plan_may_have_comments_and_a_fence(cli):
    Path("plan").write_text('```\n// Ours.\n{"kind": "heal", "at": -1}\n```')
    assert 'line 3: "at" must be' in cli("run", "raft", "--faults", "plan").err


@pytest.mark.parametrize(
    ("start", "unit"),
    [("", "\n"), (lines_of(LEADERS), "{}\n"), ("jepsen.util\n", "x\n"), ("[]", "#_0 ")],
)
def test_gzip_of_many_short_lines_is_refused_long_before_its_size_is(cli, monkeypatch, start, unit):
    monkeypatch.setattr(unpacking_limits, "ALLOWANCE_MARKS", 1_000)
    packed = gzip.compress((start + unit * 100_000).encode())
    assert "far more lines or brackets" in verify(cli, packed).err


def test_a_bundle_of_many_short_lines_is_refused(cli):
    with zipfile.ZipFile("zip", "w", zipfile.ZIP_DEFLATED) as archive:
        manifest = {"format": bundle.FORMAT, "version": 1, "files": [bundle.SHRUNK]}
        archive.writestr(bundle.MANIFEST, json.dumps(manifest))
        archive.writestr(bundle.SHRUNK, "\n" * 800_000)
    assert "far more lines or brackets" in cli("verify", "zip").err


def test_a_repetitive_log_needs_no_allowance(cli, monkeypatch):
    monkeypatch.setattr(unpacking_limits, "ALLOWANCE_MARKS", 0)
    log = lines_of({"node": "n1", "event": "leader", "term": term} for term in range(2_000))
    assert verify(cli, gzip.compress(log.encode())).status == 0


def test_endless_blank_lines_are_refused(cli):
    assert "over 1,000,000 blank lines" in verify(cli, "\n" * 1_100_000).err


@pytest.mark.parametrize(
    "template",
    [ENTRY, f"[{ENTRY}]", '{"event": "leader", "x": %s}\n', "{:process 0 :value %s}"],
)
def test_an_entry_of_too_many_values_is_refused(cli, monkeypatch, template):
    for module in (source, text):
        monkeypatch.setattr(module, "MAX_VALUES", 100)
    monkeypatch.setattr(edn, "MAX_EDN_TOKENS", 100)
    monkeypatch.setattr(source, "_CHUNK_BYTES", 64)
    monkeypatch.setattr(source.Source, "peek", _short_peek)
    value = json.dumps([[[1]]] * 200).replace(",", "" if template[1] == ":" else ",")
    assert (
        " values" in verify(cli, template % value, *["--model", "raft"] * ("event" in template)).err
    )


def _short_peek(self, size=0, peek=source.Source.peek):
    return peek(self, 64)


def test_the_recorder_refuses_a_value_that_could_not_be_read(monkeypatch):
    monkeypatch.setattr(recording_file, "_MAX_VALUES", 10)
    with pytest.raises(UsageError, match="over 10 values"):
        recording_file.encoded([0] * 11, "the value")


def test_an_error_shortens_a_long_value_and_keeps_its_advice(cli):
    done = cli("verify", write_trace("trace", checks=(Check("x" * 50_000),)))
    assert len(done.err) < 1_000
    assert done.err.endswith("A newer dsim may have made this trace\n")


def test_a_short_trace_cannot_ask_shrink_for_a_run_without_end(cli, monkeypatch):
    monkeypatch.setattr(trials, "_SPARE_STEPS", 100)
    recipe = {"options": {"duration": 2**53}, "max_steps": 2**53, "generator": "mt19937"}
    write_trace("trace", violations=BROKEN, scenario="raft", faults=(), **recipe)
    assert "no longer reproduces" in cli("shrink", "trace", "-o", "out").err
    assert "no longer reproduces" in cli("report", "trace", "-o", "out.zip").out


@pytest.mark.parametrize(
    "header",
    [
        {"scenario": "bait.py:run"},
        {"scenario": "\x1b[2J\x9b\x7f:\x07"},
        {"scenario": "rollback", "options": {"scene": "bait.py"}},
        {"checks": (Check("bait.py:run"),)},
    ],
)
def test_a_strangers_trace_runs_reads_and_sends_nothing(cli, header):
    Path("bait.py").write_text("secret = open('taken', 'w')")
    write_trace("trace", violations=BROKEN, **header)
    commands = ["verify", "show", "replay", "replay --rerun", "diff trace", "view -o -"]
    for command in [*commands, "shrink -o out", "report -o out"]:
        done = cli(*command.split(), "trace")
        assert done.status in (0, 2, 125)
        printed = done.out + done.err
        assert not any(mark in printed for mark in ("secret =", "\x1b", "\x9b", "\x7f", "\x07"))
        assert "the TOML" not in done.err
    assert {path.name for path in Path().iterdir()} == {"bait.py", "trace", "out"}


@pytest.mark.parametrize("command", ["verify", "show", "replay", "view", "report -o out"])
def test_a_name_that_no_file_can_have_is_refused(cli, command):
    assert "cannot be read" in cli(*command.split(), "a" * 300).err
