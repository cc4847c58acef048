import io
from pathlib import Path

import pytest

from dsim_traces.records import Violation
from sample_traces import step, write_trace


def numbers(done):
    return [one["step"] for one in done.json["shown"]]


def sending(payload):
    return [step(1, 0, 0, "setup", {"send": 1, "to": "a", "payload": payload})]


def test_a_trace_reads_from_its_heading_to_its_violation(cli):
    done = cli("show", write_trace("t", violations=(Violation("safety", 9, "It broke."),)))
    assert (done.status, done.err) == (0, "")
    for text in (
        "sample, seed 7",
        "nodes=3",
        "at 4ms crash b for 2ms",
        "send #2 to c (lost: loss)",
        "deliver #1 from a: Ping(term=3)",
        "receive #1 from a: Ping(term=3)",
        "event leader term=3",
        "VIOLATED  safety, at step 9",
    ):
        assert text in done.out


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("--node b", [3, 6, 7, 8, 9]),
        ("--node a --node c", [2, 4, 5]),
        ("--kind leader --kind setup", [1, 5]),
        ("--kind Ping", [2, 6, 7]),
        ("--kind Ping --node b", [6, 7]),
        ("--time 2ms..4ms", [6, 7, 8]),
        ("--time ..0", [1, 2, 3, 4]),
        ("--steps 3", [3]),
        ("--steps 3..5", [3, 4, 5]),
        ("--steps 8..", [8, 9]),
        ("--past 7", [1, 2, 3, 6, 7]),
        ("--past 9 --node b", [3, 6, 7, 8, 9]),
    ],
)
def test_filters_choose_steps(cli, filters, expected):
    assert numbers(cli("show", write_trace("t"), "--json", *filters.split())) == expected


def test_the_past_works_from_standard_input(cli, monkeypatch):
    data = write_trace(Path("t.gz")).read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert numbers(cli("show", "-", "--past", 5, "--json")) == [1, 2, 5]


def test_a_model_with_its_own_units_takes_bare_times(cli):
    write_trace("t", [step(1, 0, 0, "setup"), step(2, 2.5, 1, "wake", process="car")])
    assert numbers(cli("show", "t", "--time", "2..", "--node", "car", "--json")) == [2]
    assert cli("show", "t", "--time", "2s..").status == 2


@pytest.mark.parametrize("filters", ["--node z", "--kind ping", "--past 10", "--time 1h.."])
def test_a_filter_that_matches_nothing_says_what_exists(cli, filters):
    done = cli("show", write_trace("t"), *filters.split())
    assert done.status == 0
    for text in ("1..9", "6.000 ms", "a, b, c", "Ping, boot, crash"):
        assert text in done.err


@pytest.mark.parametrize(
    "bad",
    [
        "--steps x",
        "--steps 5..2",
        "--past 0",
        "--past 1..2",
        "--time 5",
        "--time ..",
        "--time 2s..1s",
    ],
)
def test_a_bad_filter_is_quoted(cli, bad):
    done = cli("show", write_trace("t"), *bad.split())
    assert done.status == 2
    assert repr(bad.split()[1]) in done.err


def test_a_cut_file_shows_what_is_whole(cli):
    path = write_trace(Path("t"))
    path.write_bytes(path.read_bytes().partition(b"election")[0])
    done = cli("show", path, "--json")
    assert (done.status, numbers(done), done.json["verdict"]) == (0, [1, 2, 3, 4], "unknown")
    assert "cut short after step 4" in done.err


def test_an_altered_step_is_refused_even_outside_the_filter(cli):
    path = write_trace(Path("t"))
    path.write_bytes(path.read_bytes().replace(b"election", b"heartbeat"))
    done = cli("show", path, "--past", 2, "--json")
    assert (done.status, done.out) == (2, "")
    assert "step 5 is altered" in done.err


@pytest.mark.parametrize(
    ("payload", "text"),
    [
        ({"$tuple": [{"$bytes": "6869"}]}, "(b'hi',)"),
        ({"$dict": [[1, {"$enum": "Role.LEADER"}]]}, "{1: Role.LEADER}"),
        ([{"$int": "9007199254740993"}, {"$float": "nan"}], "[9007199254740993, nan]"),
        ({"$bytes": "zz"}, "{'$bytes': 'zz'}"),
        ({"$dict": [1]}, "{'$dict': [1]}"),
        ({"$": "\x1b[2J\n"}, "\\x1b[2J\\n()"),
    ],
)
def test_values_read_as_people_write_them(cli, payload, text):
    assert f"to a: {text}\n" in cli("show", write_trace("t", sending(payload))).out


def test_the_deepest_value_allowed_can_be_shown(cli):
    payload = 0
    for _ in range(251):
        payload = {"k": payload}
    assert cli("show", write_trace("t", sending(payload)), "--steps", 1).out.count("{'k'") == 251


def test_a_long_line_is_cut_unless_its_step_is_asked_for(cli):
    trace = write_trace("t", sending("x" * 1000 + "end"))
    assert "xx... (--steps 1 shows all)" in cli("show", trace).out
    assert "xend" in cli("show", trace, "--steps", 1).out


def test_a_long_option_is_cut_in_the_heading(cli):
    Path("model.py").write_text("def model(sim, scene='', size=3): pass")
    cli("run", "model.py:model", "--scene", "x" * 1000, "-o", "t")
    assert cli("show", "t").out.splitlines()[1].endswith(f"'{'x' * 59}... (--json has all), size=3")
