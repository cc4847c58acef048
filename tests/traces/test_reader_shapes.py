"""Traces whose hashes are right and whose content is not, and the notes between steps."""

import json
from dataclasses import replace

import pytest

from dsim_traces import chain
from dsim_traces.errors import CutShortError, InputError
from dsim_traces.reader import TraceReader, is_trace
from dsim_traces.records import MAX_NOTES_PER_STEP, Footer, Note
from dsim_traces.source import Source
from dsim_traces.writer import TraceWriter
from sample_traces import HEADER, sample_steps, step, write_trace

NOTE = Note("hello", "INFO", "app")


def read(path, lines=None):
    """Each step with its notes."""
    if lines is not None:
        path.write_bytes(b"\n".join(lines))
    with Source(path) as source:
        reader = TraceReader(source)
        return [(one, list(reader.notes)) for one in reader.steps()]


def resealed(line, changes):
    members = {**json.loads(line), **changes}
    kept = {name: value for name, value in members.items() if name != "seal" and value != ...}
    return chain.sealed_line(chain.canonical(kept))


def with_notes(path, count=1, **header):
    """Notes before the second of three steps."""
    writer, digest = TraceWriter(path, replace(HEADER, **header)), chain.GENESIS
    for one in sample_steps()[:3]:
        for _ in range(count * (one["step"] == 2)):
            writer.add_note(NOTE)
        digest = chain.link(digest, body := chain.canonical(one))
        writer.add(body, digest)
    writer.finish(Footer(3, digest.hex(), "idle", "ok", (), {}))
    return path.read_bytes().splitlines()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.jsonl"


def test_a_note_comes_with_its_own_step_alone(path):
    assert [notes for _, notes in read(path, with_notes(path))] == [[], [NOTE], []]


@pytest.mark.parametrize("order", ["01345", "0122345", "021345", "013245"])
def test_a_note_cannot_be_removed_repeated_or_moved(path, order):
    lines = with_notes(path)
    with pytest.raises(InputError, match="a note was added, moved or removed"):
        read(path, [lines[int(at)] for at in order])


def test_notes_past_the_limit_are_refused(path, monkeypatch):
    with_notes(path, MAX_NOTES_PER_STEP + 1)
    assert len(read(path)[1][1]) == MAX_NOTES_PER_STEP  # dsim itself leaves the rest out.
    monkeypatch.setattr("dsim_traces.writer.MAX_NOTES_PER_STEP", 2 * MAX_NOTES_PER_STEP)
    with pytest.raises(InputError, match="over 1,000 notes"):
        read(path, with_notes(path, MAX_NOTES_PER_STEP + 1))


@pytest.mark.parametrize("own_units", [False, True])
def test_only_a_model_s_own_units_are_floats(path, own_units):
    (first, _), *_ = read(path, with_notes(path, own_units=own_units))
    assert type(first["time"]) is (float if own_units else int)


@pytest.mark.parametrize(
    ("line", "changes", "cause"),
    [
        (0, {"format": "other"}, "the header is altered"),
        (0, {"version": 0}, "no valid format version"),
        (0, {"version": "1"}, "no valid format version"),
        (0, {"version": True}, "no valid format version"),
        (0, {"picks": {"a": {}}}, '"picks", which needs format version 2'),
        (0, {"version": 2, "picks": {"a": [1]}}, '"a" has the wrong type'),
        (0, {"version": 2, "picks": {"a": {"x": True}}}, '"x" has the wrong type'),
        (0, {"version": 2, "picks": {"a": {"x": -1}}}, "whole numbers from 0"),
        (0, {"version": 2, "branches": [{"after": 1}]}, '"seed" is missing'),
        (0, {"version": 2, "branches": [{"after": 1, "seed": 2**60}]}, '"seed" of branch 1'),
        (0, {"version": 2, "branches": [{"after": 2, "seed": 0}] * 2}, '"after" of branch 2'),
        (0, {"seed": ...}, '"seed" is missing'),
        (0, {"scenario": 1}, '"scenario" has the wrong type'),
        (0, {"scenario": []}, '"scenario" has the wrong type'),
        (0, {"scenario": {}}, '"scenario" has the wrong type'),
        (0, {"options": []}, '"options" has the wrong type'),
        (0, {"checks": {}}, '"checks" has the wrong type'),
        (0, {"checks": [["model"]]}, '"checks" has the wrong type'),
        (0, {"draws": {"a": ["0"]}}, '"a" has the wrong type'),
        (0, {"draws": {"a": [0.5, 1]}}, "from 0 to below 1"),
        (0, {"draws": {"a": [-0.5]}}, "from 0 to below 1"),
        (0, {"faults": [{"kind": "none such"}]}, "in fault 1 of the header"),
        (-1, {"ending": "finished"}, '"ending" has the wrong type or value'),
        (-1, {"ending": ...}, '"ending" is missing'),
        (-1, {"hash": "00"}, "do not give the footer's hash"),
        (-1, {"steps": 2}, "the footer counts 2 steps"),
    ],
)
def test_a_good_seal_does_not_vouch_for_the_content(path, line, changes, cause):
    lines = with_notes(path)
    lines[line] = resealed(lines[line], changes)
    with pytest.raises(InputError, match=cause):
        read(path, lines)


def test_a_draw_may_be_zero(path):
    assert len(read(path, with_notes(path, draws={"a": (0, 0.5)}))) == 3


@pytest.mark.parametrize(
    "wrong",
    [
        {"step": True},
        {"cause": False},
        {"cause": -1},
        {"kind": 1},
        {"message": "1"},
        {"effects": {}},
        {"effects": ["event"]},
        {"effects": [{"event": 1}]},
        {"effects": [{"event": "e"}, {"raised": 1}]},
        {"effects": [{"send": "1", "to": "b", "payload": 1}]},
        {"effects": [{"send": 1, "to": 2, "payload": 1}]},
        {"effects": [{"send": 1, "to": "b"}]},
    ],
    ids=str,
)
def test_each_field_of_a_step_has_its_type(path, wrong):
    with pytest.raises(InputError, match="step 1 does not have the fields"):
        read(write_trace(path, [step(1, 0, 0, "setup") | wrong]))


def test_a_header_nested_past_the_limit_is_refused(path):
    header, *rest = with_notes(path)
    deep = header[chain.BODY_OFFSET :].replace(b":3}", b":" + b"[" * 254 + b"]" * 254 + b"}")
    with pytest.raises(InputError, match=r"line 1: .*nested over 254"):
        read(path, [chain.sealed_line(b"{" + deep), *rest])


def test_half_a_line_is_a_cut_only_at_the_end(path):
    header, first, *rest = with_notes(path)
    with pytest.raises(CutShortError):
        read(path, [header, first[:30]])
    with pytest.raises(InputError, match="step 1 is altered"):
        read(path, [header, first[:30], *rest])


def test_a_damaged_trace_is_not_taken_for_another_kind_of_file(path):
    header, first, *_ = with_notes(path)
    starts = {header[:30]: True, json.dumps(json.loads(header)).encode(): True, first: True}
    for start, expected in (starts | {b'{"step":1,"event":"leader"}': False}).items():
        path.write_bytes(start)
        with Source(path) as source:
            assert is_trace(source) == expected
