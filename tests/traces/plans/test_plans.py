import codecs
import gzip
import json
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dsim_traces.causality import with_payloads
from dsim_traces.errors import InputError, UsageError
from dsim_traces.plans.checking import check_fault
from dsim_traces.plans.fault import STORED_NAMES, TRIGGER
from dsim_traces.plans.kinds import KINDS
from dsim_traces.plans.reading import MAX_FAULTS, MAX_PLAN_BYTES, plan_from, read_plan
from dsim_traces.plans.schema import SELECTORS
from dsim_traces.plans.text import describe
from dsim_traces.plans.words import KEYWORDS
from sample_traces import HEADER, step, write_trace

ROOT = Path(__file__).parents[3]
GOLDEN = ROOT / "traces" / "golden"
SPLIT = (
    {"at": 2_000_000, "kind": "partition", "groups": [["@leader"]]},
    {"at": 3_000_000, "kind": "heal"},
)


@pytest.fixture
def read(tmp_path):
    def call(content):
        path = tmp_path / "plan.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_plan(path)

    return call


@pytest.mark.parametrize(
    "content",
    [
        "at 2 s isolate the leader, at 3 s heal",
        "At 2 seconds, isolate the Leader. At 3000ms: heal the network.",
        "at 3s heal # later\n\n# first\nat 2s isolate leader;",
        "- isolate the leader at 2s\n• heal at 3s",
        "1. at 2s isolate the current leader, and then at 3s heal",
        "at\u00a02s\tisolate the leader\r\nat 3s heal\r\n".encode("utf-16"),
        "• at 2s isolate the leader\r• at 3000000µs heal".encode("cp1252"),
        gzip.compress(codecs.BOM_UTF8 + b"at 2s isolate the leader\nat 3s heal", mtime=0),
        json.dumps(SPLIT, indent=2),
        "# stored\n" + "\n".join(map(json.dumps, SPLIT)),
        '["at 2s isolate the leader", {"kind": "heal", "at": 3000000}]',
    ],
)
def test_a_plan_means_the_same_however_it_is_written(read, content):
    assert read(content) == SPLIT


@pytest.mark.parametrize(
    ("sentence", "members"),
    [
        ("crash a, b, and c, for 1ms", {"hosts": ["a", "b", "c"], "for": 1000}),
        ("crash “my db” and 'leader' and \"#1\"", {"hosts": ["my db", "leader", "#1"]}),
        ("crash DB-1 10.0.0.1:80.", {"hosts": ["DB-1", "10.0.0.1:80"]}),
        ("cut a->b", {"groups": [["a"], ["b"]], "one_way": True}),
        ("partition a and b from the rest", {"groups": [["a", "b"], ["@rest"]]}),
        ("drop all messages between a and b", {"rate": 1, "to": ["b"], "both_ways": True}),
        ("lose 0.7 % of messages", {"rate": 0.007}),
        ("delay messages by 1ms to a", {"by": 1000, "to": ["a"]}),
        ("skew the clock of a by \u22122%", {"drift": -0.02}),
        ("crash it when a emits leader", {"when": "leader", "on": ["a"], "hosts": ["@trigger"]}),
        ('do put with {"a": "#, at"} # note', {"name": "put", "value": {"a": "#, at"}}),
    ],
)
def test_a_sentence_gives_its_members(sentence, members):
    (fault,) = plan_from([f"at 1s {sentence}"])
    assert fault.items() >= members.items()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("at 1s crsh n1", "Did you mean crash?"),
        ("crash n1", "has no time"),
        ("at 1s crash n1 and restart n2", "has no time"),
        ("at 2 crash n1", "has no unit"),
        ("at 1,5s crash n1", "has no unit"),
        ("at -1s heal", "expected a time"),
        ("at 0.5us heal", "finer than a microsecond"),
        ("at 1s crash", "expected a host"),
        ("at 1s crash n1 500ms", 'expected "for"'),
        ("at 1s crash n1 500 ms", "has no word before it"),
        ("at 1s crash n1 until 2s", '"for 1s"'),
        ("at 1s crash n1 at 2s heal", "comes twice"),
        ("at 1s crash all except n1", "found 'except'"),
        ("at 1s crash the followers", "a follower"),
        ("at 1s crash it", 'set off "when"'),
        ("at 1s crash @leeder", "Did you mean @leader?"),
        ('at 1s crash "n1', "no partner"),
        ("at 1s wait 1ms, crash n1", "counts from a trigger"),
        ("at 1s heal for 1s", "over at once"),
        ("at 1s partition n1 and n2", 'expected "|"'),
        ("at 1s partition a b | b c", "bridge"),
        ("at 1s cut a <- b", 'expected "->"'),
        ("at 1s lose 0.2 of messages", "20%"),
        ("at 1s lose 120% of messages", "0% to 100%"),
        ("at 1s delay messages", 'expected "by"'),
        ("at 1s skew the clock of a by -100%", "above -1"),
        ("at 1s do put with NaN", "finite"),
        pytest.param("at 1s do put with " + "[" * 100_000, "nested", id="deep"),
    ],
)
def test_what_is_not_understood_is_refused_with_its_line(read, line, cause):
    with pytest.raises(InputError, match=rf"plan\.txt, line 3: .*{re.escape(cause)}"):
        read(f"at 0 heal\n\n{line}\n")


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ('{"kind": "crsh", "at": 0}', "Did you mean crash?"),
        ('{"kind": "crash", "at": 0, "host": ["a"]}', "Did you mean hosts?"),
        ('{"kind": "crash", "at": 0, "hosts": "a"}', "a list"),
        ('{"kind": "crash", "at": 0, "hosts": []}', "empty"),
        ('{"kind": "heal"}', 'needs "at"'),
        ('{"kind": "heal", "at": true}', "whole microseconds"),
        ('{"kind": "heal", "at": 1.5}', "whole microseconds"),
        ('{"kind": "heal", "at": 0, "at": 1}', "twice"),
        ('{"kind": "heal", "at": 0, "after": 1}', 'no "when"'),
        ('{"kind": "loss", "at": 0, "rate": 20}', "0 to 1"),
        ('{"kind": "profile", "at": 0, "name": "moon"}', "lan, wan, global"),
        ('{"kind": "heal" "at": 0}', "column 17"),
        ("7", "an object"),
    ],
)
def test_a_bad_stored_fault_is_refused_with_its_line(read, item, cause):
    with pytest.raises(InputError, match=rf"plan\.txt, line 3: .*{re.escape(cause)}"):
        read(f'[\n{{"kind": "heal", "at": 0}},\n{item}\n]')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("# nothing\n", "is empty"),
        ('[{"kind": "heal", "at": 0},', "never closed"),
        (b"PK\3\4\0\0", "the zip is cut short"),
        (b"\x89PNG\0\0", "not a text file"),
        pytest.param("#" * (MAX_PLAN_BYTES + 1), "4 MiB", id="long"),
        pytest.param('{"kind":"heal","at":0}\n' * (MAX_FAULTS + 1), "20,000", id="many"),
    ],
)
def test_a_file_that_is_no_plan_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_fault_remembers_its_place_even_in_another_process(read):
    first, _ = pickle.loads(pickle.dumps(plan_from(read("at 2s heal\nat 1s crash n9"))))
    assert first.place.endswith("plan.txt, line 2")
    assert str(first.error("no n9")) == f"{first.place}: no n9"


def test_a_trace_gives_its_plan(tmp_path):
    assert read_plan(write_trace(tmp_path / "t.jsonl.gz")) == HEADER.faults


def test_a_trace_with_a_bad_plan_is_refused(cli, monkeypatch):
    monkeypatch.setattr("dsim_traces.writer.flaw_in", lambda header: None)  # Or none is written.
    done = cli("show", write_trace("t.jsonl", faults=({"kind": "crash", "at": 0},)))
    assert done.status == 2
    assert 'line 1: in fault 1 of the header, crash needs "hosts"' in done.err


def test_show_cuts_a_long_plan_short_and_gives_durations_their_unit(cli):
    options = {"duration": 2_000_000, "bug": None}
    out = cli(
        "show", write_trace("t.jsonl", scenario="raft", options=options, faults=SPLIT * 10)
    ).out
    assert "bug=none, duration=2s" in out
    assert out.count("at 2s isolate the leader") == 6
    assert "and 8 more" in out


@pytest.mark.parametrize("kinds", [("drop", "deliver", "receive"), ("deliver", "drop", "receive")])
def test_both_copies_of_a_message_have_its_payload(kinds):
    send = step(1, 0, 0, "boot", {"send": 1, "to": "b", "payload": "hi", "copies": 2})
    steps = [send, *(step(n, 0, 1, kind, message=1) for n, kind in enumerate(kinds, 2))]
    assert [payload for _, payload in with_payloads(steps)][1:] == ["hi"] * 3


def test_the_golden_plan_keeps_its_meaning():
    assert read_plan(GOLDEN / "plan.txt") == read_plan(GOLDEN / "plan.json")


def test_every_sentence_in_the_manual_is_understood():
    tables = (ROOT / "docs/faults.md").read_text("utf-8").split("| effect |")[1:]
    rows = [re.findall(r"^\| `(.*?)` \|", table.split("\n\n")[0], re.M) for table in tables]
    plan = plan_from("at 1s " + row.replace("\\|", "|") for table in rows for row in table)
    assert {fault["kind"] for fault in plan} == set(KINDS)


AWKWARD = sorted(KEYWORDS | {"a", "an", "host", "current", "servers", "5", "5s", "ms", "x-", "1."})
AWKWARD += ["hold", "advance", "sends", "next", "message", "copy"]
names = (st.sampled_from(AWKWARD) | st.text(max_size=4)).filter(lambda name: name[:1] != "@")
hosts = st.lists(names | st.sampled_from(SELECTORS), min_size=1, max_size=3)
times = st.integers(0, 2**53) | st.integers(0, 5000).map(lambda ms: ms * 1000)
atoms = st.none() | st.booleans() | times | st.floats(-1e300, 1e300) | st.text(max_size=4)
MEMBERS = {
    **dict.fromkeys(("at", "for", "after", "by"), times),
    **dict.fromkeys(("hosts", "from", "to", "on"), hosts),
    **dict.fromkeys(("rate", "loss"), st.floats(0, 1)),
    **dict.fromkeys(("one_way", "both_ways", "copy"), st.just(True)),
    "groups": st.lists(hosts, min_size=1, max_size=3),
    "disk": st.sampled_from(["lose", "keep", "tear", "scatter"]),
    "signal": st.sampled_from(["SIGTERM", "SIGUSR1"]),
    "offset": st.integers(-(2**53), 2**53),
    "drift": st.floats(-0.999, 999),
    "when": names | st.sampled_from(["@event", "@write", "@send"]),
    "name": names,
    "value": atoms | st.dictionaries(names, st.lists(atoms, max_size=2), max_size=2),
}


@st.composite
def faults(draw):
    kind = draw(st.sampled_from(list(KINDS)))
    needed = KINDS[kind].needed()
    others = ["at", *needed, *TRIGGER, *([] if KINDS[kind].lasts else ["length"])]
    optional = [STORED_NAMES.get(name, name) for name in KINDS[kind].members if name not in others]
    if draw(st.booleans()):
        needed, optional = (*needed, "when"), (*optional, "after", "on")
    members = ["at", *needed, *(member for member in optional if draw(st.booleans()))]
    fault = {"kind": kind, **{member: draw(MEMBERS[member]) for member in members}}
    if kind == "profile":
        fault["name"] = draw(st.sampled_from(["lan", "wan", "global"]))
    try:
        check_fault(fault)
    except UsageError:
        assume(False)
    return fault


@settings(max_examples=100)
@given(faults(), st.sampled_from([", ", "; ", ". ", " and ", "\n"]))
def test_a_described_fault_reads_back_the_same(fault, separator):
    assert plan_from([separator.join([describe(fault)] * 2)]) == (fault, fault)


@given(faults(), st.integers(0, 60), st.integers(0, 8), names)
def test_a_damaged_sentence_is_read_or_refused_but_never_crashes(fault, start, length, noise):
    sentence = describe(fault)
    try:
        plan = plan_from([sentence[:start] + noise + sentence[start + length :]])
    except InputError:
        return
    assert plan_from(map(describe, plan)) == plan
