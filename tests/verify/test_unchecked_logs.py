"""No event turns a check off, and what a log's checker did not read or compare is said."""

import json
from itertools import permutations
from pathlib import Path

import pytest

SAFETY, DURABILITY = "state-machine safety", "acknowledged durability"


def said(node, event, **fields):
    return {"node": node, "event": event, **fields}


def committed(node, index=1, **value):
    return [said(node, "append", index=index, term=1, **value), said(node, "commit", index=index)]


def applied(node, value, index=1):
    return [said(node, "apply", index=index, value=value)]


def acknowledged(value, index=1):
    return [{"event": "acknowledge", "index": index, "value": value}]


def frame(peer, number=1, **more):
    return {"peer": peer, "frame": number, **more}


@pytest.fixture
def verify(cli):
    def run(log, model=None):
        text = log if isinstance(log, str) else "".join(f"{json.dumps(each)}\n" for each in log)
        Path("log").write_text(text, "utf-8")
        return cli("verify", "log", "--json", *(("--model", model) if model else ())).json

    return run


def broken(result):
    return [violation["property"] for violation in result["violations"]]


DECIDED = [said("a", "decide", index=1, value="x")]
ACCEPTED = [{"event": "quorum", "size": 1}, said("a", "accept", index=1, ballot=1, value="x")]
GIVES_THE_VALUE = [said("c", "append", index=1, term=1, value="x")]
AGREED_ON_X = {
    "committed": ("raft", [committed("a", value="x")]),
    "another copy has the value": ("raft", [committed("a"), GIVES_THE_VALUE]),
    "in a snapshot": ("raft", [[said("a", "snapshot", index=1, term=1)], GIVES_THE_VALUE]),
    "beside an apply": ("raft", [committed("a", value="x"), applied("c", "z", 2)]),
    "decided": ("paxos", [DECIDED]),
    "accepted by a quorum": ("paxos", [ACCEPTED]),
    "decided beside an apply": ("paxos", [DECIDED, applied("c", "z", 2)]),
}


@pytest.mark.parametrize("case", AGREED_ON_X)
@pytest.mark.parametrize("name", [SAFETY, DURABILITY])
def test_a_command_is_compared_with_the_agreed_one_in_any_order(verify, case, name):
    model, parts = AGREED_ON_X[case]
    for value in "xy":
        use = applied("b", value) if name == SAFETY else acknowledged(value)
        for order in permutations([*parts, use]):
            result = verify([event for part in order for event in part], model)
            assert name in result["checked"]
            assert broken(result) == ([] if value == "x" else [name])


def test_an_entry_with_no_value_or_no_commit_contradicts_nothing(verify):
    uncommitted = [said("c", "append", index=1, term=2, value="z")]
    assert verify([*committed("a"), *uncommitted, *applied("b", None)], "raft")["verdict"] == "ok"


@pytest.mark.parametrize("model", ["raft", "paxos", "consensus"])
def test_claims_about_different_indexes_check_nothing(verify, model):
    log = [*applied("a", "x"), *applied("b", "y", 2), *acknowledged("z", 3)]
    assert verify(log, model)["checked"] == []


@pytest.mark.parametrize("model", ["raft", "paxos", "consensus"])
def test_what_one_node_applied_once_is_compared_with_nothing(verify, model):
    assert verify([*applied("a", "x"), *applied("a", "y", 2)], model)["verdict"] == "unknown"


def test_a_choice_below_every_proposal_is_not_checked_against_one(verify):
    log = [*DECIDED, said("b", "propose", index=2, ballot=1, value="y")]
    assert "only proposed values chosen" not in verify(log, "paxos")["checked"]


@pytest.mark.parametrize(
    ("model", "event", "member"),
    [
        ("raft", said("a", "append", index=1, term=1, val="x"), "val"),
        ("raft", said("a", "commit", index=1, term=1, value="x"), "value"),
        ("raft", said("a", "restart", lastIndex=3), "lastIndex"),
        ("consensus", said("a", "acknowledge", index=1, data="x"), "data"),
        ("paxos", said("a", "promise", ballot=1, slot=4), "slot"),
        ("paxos", said("a", "commit", index=1, value="x"), "value"),
    ],
)
def test_a_member_in_place_of_an_optional_one_is_named(verify, model, event, member):
    log = [{**event, "ts": 1}, *applied("a", "x"), *applied("b", "x")]
    (warning,) = verify(log, model)["warnings"]
    assert f'were not read: "{member}"' in warning
    assert '"ts"' not in warning


@pytest.mark.parametrize(
    ("log", "names"),
    [
        ("peer,frame,checksum,u,v\na,1,7,1.0,2.0\nb,1,7,2.0,1.0\n", '"u", "v"'),
        ([frame(p, checksum=7, extras=[{"x": p}], time=p) for p in "ab"], '"extras"'),
    ],
)
def test_state_beside_a_checksum_is_named_with_where_it_differs(verify, log, names):
    (warning,) = verify(log)["warnings"]
    assert f"not compared: {names}. Peers differ in" in warning


def test_a_client_with_the_servers_checksum_and_another_state_is_out_of_sync(verify):
    server = frame("s", checksum=7, state={"x": 1})
    for x, verdict in ((1, "ok"), (2, "violated")):
        client = said("c", "sync", frame=1, checksum=7, state={"x": x})
        assert verify([server, client])["verdict"] == verdict


def test_a_resync_that_is_false_as_text_excuses_no_desync(verify):
    log = "event,peer,frame,checksum,resync\nsession,a,0,,false\nframe,a,1,1,\nframe,b,1,2,\n"
    assert verify(log)["verdict"] == "violated"


def test_a_mismatch_that_no_resync_repaired_is_pointed_out(verify):
    log = [said("a", "session", resync=True), frame("a", checksum=1), frame("b", checksum=2)]
    assert "no resync repaired it" in verify(log)["warnings"][0]


def test_a_peer_that_gives_nothing_comparable_is_named(verify):
    log = [frame("a", checksum=1), frame("b", checksum=1), frame("c", state={"x": 1})]
    assert verify(log)["warnings"][0].startswith("c gives no checksum")


@pytest.mark.parametrize(
    "log",
    [
        [said("a", "session", sync_test=True)],
        [said("a", "session"), frame("a", checksum=1), said("c", "sync", frame=0, checksum=1)],
        [said("a", "session", resync=True), frame("a", checksum=1), frame("b", state={"x": 1})],
    ],
)
def test_a_game_log_in_which_no_states_were_compared_is_unknown(verify, log):
    assert verify(log, "netcode")["verdict"] == "unknown"


@pytest.mark.parametrize(
    "event",
    [
        said("a", "sync-test", frame=1, checksum="1", again="2"),
        said("a", "refused", peer="b", setting="gravity"),
    ],
)
def test_a_log_with_no_frames_is_still_taken_for_a_game(verify, event):
    assert verify([event])["verdict"] == "violated"
