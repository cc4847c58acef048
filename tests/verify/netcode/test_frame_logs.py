"""Plain per-frame logs from games, through `dsim verify`."""

import json
import random
from pathlib import Path

import pytest

FRAMES = "peers agree on every confirmed frame"


def line(peer, frame, checksum=None, **more):
    return {"peer": peer, "frame": frame, "checksum": checksum, **more}


@pytest.fixture
def verify(cli):
    def run(log, *flags):
        text = log if isinstance(log, str) else "".join(f"{json.dumps(each)}\n" for each in log)
        Path("log").write_text(text, "utf-8")
        return json.loads(cli("verify", "log", "--json", *flags).out)

    return run


def details(result):
    (violation,) = result["violations"]
    return violation["details"]


@pytest.mark.parametrize("flags", [(), ("--model", "netcode")])
@pytest.mark.parametrize("named", [{}, {"event": "frame"}])
@pytest.mark.parametrize("key", ["node", "peer"])
def test_a_log_is_recognised_however_it_names_things(verify, flags, named, key):
    log = [{key: peer, "frame": 120, "checksum": "9f2c", **named} for peer in ("p1", 2)]
    result = verify(log, *flags)
    assert (result["verdict"], result["checked"], result["warnings"]) == ("ok", [FRAMES], [])


@pytest.mark.parametrize("seed", range(5))
def test_the_lowest_frame_and_the_odd_one_out_are_found_in_any_order(verify, seed):
    def checksum(peer, frame):
        return frame + 1000 * (peer == "b" and frame >= 11) + 2000 * (peer == "c" and frame >= 30)

    ranges = {"a": range(1, 50), "b": range(4, 60, 4), "c": range(6, 40, 2)}
    log = [line(peer, f, checksum(peer, f)) for peer, frames in ranges.items() for f in frames]
    random.Random(seed).shuffle(log)
    expected = {"frame": 12, "peer": "b", "other": "a", "outvoted": True, "agreed": 8}
    assert details(verify(log)) == expected


def test_two_against_two_blames_nobody(verify):
    assert not details(verify([line(peer, 1, peer // 2) for peer in range(4)]))["outvoted"]


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        ("9f2c", "0x00009F2C", "ok"),
        ("9f2c", 0x9F2C, "ok"),
        ("18446744073709551615", 2**64 - 1, "ok"),
        (-1, "ffffffffffffffff", "ok"),
        (-1, 2**32 - 1, "ok"),
        ("10", "a", "violated"),
        ("1e3", "1000", "violated"),
        ("q83v", "Q83V", "violated"),
        (2**64 - 1, 2**64 - 2, "violated"),
        (2**100, 2**100 + 1, "violated"),
        (0, 1, "violated"),
    ],
)
def test_checksums_compare_by_their_bits(verify, one, other, verdict):
    assert verify([line("a", 1, one), line("b", 1, other)])["verdict"] == verdict


def test_equal_checksums_do_not_excuse_different_states(verify):
    def state(id, hp):
        return {"units": [{"id": 1}, {"id": id, "stats": {"hp": [hp, hp]}}]}

    log = [line("a", 1, 5), line("b", 1, 5, state=state(2**70, 1))]
    found = details(verify([*log, line("c", 1, 5, state=state(2**70 + 1, True))]))
    assert [(each["kind"], each["place"], *each["values"]) for each in found["fields"]] == [
        ("missing", f"units[id={2**70 + 1}]", "c"),
        ("missing", f"units[id={2**70}]", "b"),
    ]


def test_states_are_equal_whatever_their_spelling(verify):
    nan = float("nan")
    states = {"a": {"x": 1, "y": nan, "z": 0.0}, "b": {"z": -0.0, "y": nan, "x": 1.0}}
    assert verify([line(peer, 1, state=state) for peer, state in states.items()])["verdict"] == "ok"


def test_a_signed_zero_explains_different_checksums(verify):
    log = [line("a", 1, 1, state={"x": 0.0}), line("b", 1, 2, state={"x": -0.0})]
    assert "b  -0.0" in verify(log)["violations"][0]["message"]


def test_a_later_state_stands_in_for_a_missing_one(verify):
    log = [line("a", 1, 1), line("b", 1, 2), line("a", 5, 3, state={"x": 1})]
    found = details(verify([*log, line("b", 5, 4, state={})]))
    assert (found["frame"], found["state_frame"], found["values"]) == (1, 5, {"a": 1})


@pytest.mark.parametrize("no", [False, 0, "false"])
def test_predictions_are_ignored_and_otherwise_the_last_word_counts(verify, no):
    marked = verify([line("a", 1, 5), line("a", 1, 9, confirmed=no), line("b", 1, 5)])
    assert (marked["verdict"], marked["warnings"]) == ("ok", [])
    revised = verify([line("a", 1, 9), line("b", 1, 5), line("a", 1, 5)])
    assert revised["verdict"] == "ok"
    assert "last word counts" in revised["warnings"][0]
    assert verify([line("a", 1, 5), line("b", 1, 5), line("a", 1, 9)])["verdict"] == "violated"


def test_a_second_match_does_not_hide_the_first(verify):
    first = [line(peer, frame, peer) for peer in "ab" for frame in (1, 500)]
    second = [line(peer, frame, "c") for peer in "ab" for frame in (1, 500)]
    assert "several matches" in verify(first + second)["undecided"][0]


@pytest.mark.parametrize(
    ("log", "reason"),
    [
        ([line("a", 1, 1)], "cat p1.jsonl p2.jsonl | dsim verify -"),
        ([line("a", 1, 1), line("b", 2, 1)], "no frame was logged by two peers"),
        ([line("a", 1, 1), line("b", 1, state=1)], "no two peers give a checksum"),
        ([line("a", 1, 1, confirmed=False)], "every frame has"),
    ],
)
def test_a_log_with_nothing_to_compare_is_not_ok(verify, log, reason):
    result = verify(log)
    assert result["verdict"] == "unknown"
    assert reason in result["undecided"][0]


def test_files_joined_without_a_last_line_end_are_read(verify):
    text = f"{json.dumps(line('a', 1, 1))}\ufeff{json.dumps(line('b', '1', 2))}"
    assert details(verify(text))["frame"] == 1


def test_joined_tables_keep_their_own_headers(verify):
    text = "Match 4\nPeer;Frame;Checksum\na;1;0A\na;2;0b\n\nchecksum;peer;frame\na;b;1\nc;b;2\n"
    result = verify(text)
    assert (details(result)["frame"], result["violations"][0]["step"]) == (2, 8)


@pytest.mark.parametrize(
    ("log", "error"),
    [
        ([line("a", 1, 1), line("a", -2, 1)], '"frame" of the "frame" event must be a whole'),
        ([line("a", 1, 1), line("a", 2, [1])], 'needs "checksum", a number or a string'),
        ([line("a", 1, 1), line("a", 2)], 'needs "checksum"'),
        ([line("a", 1, 1), line(None, 2, 1)], 'needs a "peer" or a "node"'),
        ('{"peer": 1, "frame": 1, "checksum": 1}\n{"peer": 1, "fr\n{}', "not JSON"),
        ("peer,frame,checksum\na,1,1.84467E+19\n", "has been rounded"),
        ("peer,frame,checksum\na,1,1,5\n", "more cells"),
    ],
)
def test_a_bad_line_is_named(verify, log, error):
    message = verify(log)["error"]
    assert error in message
    assert "2" in message.partition(error)[0]
