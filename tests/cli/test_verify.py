import io
import json
from pathlib import Path

import pytest

from dsim_traces import chain
from dsim_traces.records import Check, Footer, Header, Violation
from dsim_traces.writer import TraceWriter

RAFT = (Check("raft"),)


def leader(node, term=1):
    return {"node": node, "event": "leader", "term": term}


def log(name, *lines):
    Path(name).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return name


def trace(name, *effects, checks=RAFT, ending="idle", violations=()):
    """A trace with one effect a step, whose footer says ok."""
    writer = TraceWriter(name, Header("my.py:ring", 1, 0, "default", {}, (), checks, 99, {}))
    digest = chain.GENESIS
    for number, effect in enumerate(effects, 1):
        step = {"step": number, "time": 0, "cause": 0, "kind": "timer", "effects": [effect]}
        body = chain.canonical(step)
        digest = chain.link(digest, body)
        writer.add(body, digest)
    writer.finish(Footer(len(effects), digest.hex(), ending, "ok", violations, {}))
    return name


def test_the_verdict_in_a_trace_is_not_trusted(cli):
    done = cli("verify", trace("t.jsonl", leader("a"), leader("b")))
    assert done.status == 1
    assert "VIOLATED  election safety, at step 2" in done.out


def test_an_exception_in_the_steps_counts_whatever_the_footer_says(cli):
    assert cli("verify", trace("t.jsonl", {"raised": "KeyError"})).status == 1


def test_a_recorded_violation_names_the_replay_that_confirms_it(cli):
    file = trace("t.jsonl", leader("a"), violations=(Violation("mine", 1, "No.", recorded=True),))
    assert "dsim replay t.jsonl --scenario my.py:ring" in cli("verify", file).out
    done = cli("verify", file, "--json")
    assert (done.status, done.json["violations"][0]["recorded"]) == (1, True)


def test_a_trace_with_nothing_to_check_says_so_and_takes_a_model(cli):
    file = trace("t.jsonl", leader("a"), leader("b"), checks=())
    done = cli("verify", file)
    assert done.status == 0
    assert "only the hash chain" in done.err
    assert cli("verify", file, "--model", "raft").status == 1


def test_a_trace_that_is_altered_or_cut_short_is_refused(cli):
    text = Path(trace("t.jsonl", leader("a"), {"send": 1, "to": "b", "payload": "x"})).read_text()
    for cause, damaged in [("altered", text.replace('"x"', '"y"')), ("cut short", text[:-20])]:
        Path("t.jsonl").write_text(damaged)
        done = cli("verify", "t.jsonl")
        assert (done.status, done.out) == (2, "")
        assert cause in done.err


def test_several_files_exit_with_the_worst_status(cli):
    ok, bad = log("ok", leader("a")), log("bad", leader(1), leader("2"))
    unknown = trace("t.jsonl", leader("a"), ending="step limit")
    assert cli("verify", ok, unknown).status == 3
    assert cli("verify", unknown, bad, ok).status == 1
    done = cli("verify", "missing", bad, "--json")
    first, second = map(json.loads, done.out.splitlines())
    assert (done.status, first["verdict"], first["violations"]) == (2, None, [])
    assert "missing" in first["error"]
    assert (second["verdict"], second["models"]) == ("violated", ["raft"])
    assert second["check_s"] >= 0


def test_a_log_on_standard_input_says_what_was_checked_and_ignored(cli, monkeypatch):
    text = f'{json.dumps(leader(1))}\r\n{{"msg": "hi"}}\r\n\ufeff{{"event": "tick"}}'
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    done = cli("verify", "-")
    assert done.status == 0
    assert "Checked: election safety\n  Not checked: one vote a term (needs vote)" in done.out
    assert "ignored: (no event name), tick" in done.err


def test_the_case_of_a_name_and_a_point_in_a_whole_number_do_not_matter(cli):
    file = log("f", leader("a", 3), {"node": "b", "event": "LEADER", "term": 3.0})
    assert "a and b are both leader in term 3." in cli("verify", file).out


def test_integers_past_64_bits_stay_apart(cli):
    lines = [{"node": n, "event": "apply", "index": 1, "value": 2**70 + n} for n in (1, 2)]
    assert "state-machine safety, at line 2" in cli("verify", log("big", *lines)).out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "f: the file is empty"),
        ('{"msg": 1}', 'no line has an "event"'),
        ('\n{"event": "leader", "term": 1}', 'line 2: the "leader" event needs "node"'),
        ('{"event": "leader", "node": 1, "term": "1"}', 'line 1: "term" of the "leader" event'),
        ('{"event": "lea', "line 1: not JSON"),
        ("[1]", "line 1: a log has one JSON object a line"),
        ("[" * 5000, "line 1: not JSON"),
    ],
    ids=range(7),
)
def test_a_bad_log_is_refused_with_its_cause(cli, text, cause):
    Path("f").write_text(text)
    done = cli("verify", "f", "--model", "raft")
    assert done.status == 2
    assert cause in done.err


@pytest.mark.parametrize("flags", [(), ("--model", "raft")])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"event": "tick"}', "its events (tick) are not among those of raft"),
        ('{"event": "follower", "node": "a", "term": 1}', "Not exercised: nothing"),
    ],
)
def test_a_log_in_which_nothing_could_be_checked_is_unknown(cli, text, words, flags):
    Path("f").write_text(text)
    done = cli("verify", "f", *flags)
    assert (done.status, words in done.out) == (3, True)


def test_a_match_of_bare_frames_is_reported_briefly(cli):
    for peer in "ada", "bo":
        Path(peer).mkdir()
        Path(peer, "game.log").write_text('booting\n{"frame": 1, "checksum": "a1"}\n')
    done = cli("verify", "ada/game.log", "bo/game.log")
    assert (done.status, done.out.count("Not checked")) == (0, 1)
    assert done.err.startswith("warning: ada/game.log: lines with no JSON")
    assert "<title>ada, bo: ok" in cli("view", "ada/game.log", "bo/game.log", "-o", "-").out
