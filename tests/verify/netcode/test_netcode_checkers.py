"""Each property of the `netcode` model, from events as they happen and from joined logs."""

import tracemalloc

import pytest

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.netcode import agreement, confirmed_frames, prediction, repairs
from dsim_verify.netcode.checksums import checksums_differ

FRAMES = "peers agree on every confirmed frame"


def said(node, name, **fields):
    return node, name.replace("_", "-"), fields


def frame(node, number, checksum="aa", **more):
    return said(node, "frame", frame=number, checksum=checksum, **more)


def sessions(count=2, **terms):
    return [said(f"p{n + 1}", "session", player=n, frame=0, **terms) for n in range(count)]


def frames(numbers, **checksums):
    return [frame(node, n, checksum) for n in numbers for node, checksum in checksums.items()]


def state(node, x):
    return said(node, "state", frame=1, state={"ball": {"position": [0.0, x], "spin": x}})


def predicted(body, since=2, free=True, input=5):
    return said("p1", "predicted", player=0, input=input, since=since, body={"x": body}, free=free)


def moved(body, free=3, input=5):
    return said("server", "moved", player=0, input=input, body={"x": body}, free=free)


def fed(events, one_timeline=True):
    monitor = Monitor([Check("netcode")], one_timeline=one_timeline)
    for position, (node, name, fields) in enumerate(events, 1):
        monitor.feed(Event(name, node, position, None, fields))
    return monitor


def resync(checksum, number=1):
    return said("p2", "resync", frame=number, checksum=checksum, source="p1")


# Each property with events that keep it if given True, and break it if given False.
CASES = [
    (
        "peers agree on settings",
        lambda ok: sessions() if ok else [said("p2", "refused", peer="p1", setting="gravity")],
    ),
    (FRAMES, lambda ok: frames([1], p1="aa", p2="AA" if ok else "bb")),
    (
        "peers agree on inputs",
        lambda ok: [frame("p1", 1, 1, inputs=[1]), frame("p2", 1, 2 - ok, inputs=[2 - ok])],
    ),
    (
        "peers agree on when a player leaves",
        lambda ok: [
            *sessions(3),
            said("p1", "leave", player=2, frame=9),
            said("p2", "leave", player=2, frame=10 - ok),
        ],
    ),
    ("no frame is skipped", lambda ok: sessions() + frames([1, 3 - ok], p1=1, p2=1)),
    ("no frame is skipped", lambda ok: sessions() + frames([1, 1 + ok], p1=1, p2=1)),
    (
        "stepping again gives the same state",
        lambda ok: [said("p1", "sync_test", frame=3, checksum=1, again=2 - ok)],
    ),
    (
        "resyncs repair",
        lambda ok: [*sessions(resync=True), *frames([1, 2], p1=1, p2=2), resync(2 - ok)],
    ),
    (
        "resyncs repair",
        lambda ok: [
            *sessions(resync=True),
            *frames(range(1, 701), p1=1, p2=2),
            *[resync(1, 700)] * ok,
            *frames(range(701, 1400), p1=1, p2=2),
        ],
    ),
    (
        "clients converge on the server",
        lambda ok: [frame("server", 3, 1), said("p1", "sync", frame=3, checksum=2 - ok)],
    ),
    (
        "clients converge on the server",
        lambda ok: [
            *frames([1, 2], server=1),
            *(said("p1", "sync", frame=n, checksum=1) for n in sorted([1, 2], reverse=not ok)),
        ],
    ),
    ("clients predict their own free movement", lambda ok: [predicted(2 - ok), moved(1)]),
    ("clients predict their own free movement", lambda ok: [moved(1), predicted(2 - ok)]),
    (
        "prediction stays within its window",
        lambda ok: [*sessions(window=8), said("p1", "advance", frame=11 - ok, confirmed=2)],
    ),
    (
        "extrapolation stays within its limit",
        lambda ok: [*sessions(extrapolation=250), said("p1", "extrapolate", beyond=251 - ok)],
    ),
]


@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(("name", "events"), CASES)
def test_each_property_holds_and_breaks(name, events, joined):
    def findings(ok):
        by_node = sorted(events(ok), key=lambda event: event[0], reverse=True)
        return fed(by_node if joined else events(ok), not joined).finish()

    # Settings that agree say nothing of the game.
    assert findings(True).verdict == ("unknown" if name.endswith("settings") else "ok")
    assert name in findings(True).checked
    assert [violation.property for violation in findings(False).violations] == [name]
    assert name in dict(fed([], not joined).finish().unchecked)


def leave(node, player, at):
    return said(node, "leave", player=player, frame=at)


def sync(number, checksum=1, **more):
    return said("p1", "sync", frame=number, checksum=checksum, **more)


def only(node, **fields):
    return said(node, "frame", frame=1, **fields)


RESYNCING = [*sessions(resync=True), *frames([1], p1=1, p2=2)]
ALARM = said("p1", "desync", frame=1, peer="p2")
BROKEN = {
    "inputs alone": [frame("p1", 1, inputs=[1]), frame("p2", 1, inputs=[2])],
    "results of the same inputs": [frame("p1", 1, 1, inputs=[1]), frame("p2", 1, 2, inputs=[1])],
    "states that a checksum misses": [*frames([1], p1=1, p2=1), state("p1", 1), state("p2", 2)],
    "a third peer": frames([1], p1=1, p2=1, p3=2),
    "a peer that only a third has dropped": [
        *sessions(3),
        leave("p3", 1, 1),
        *frames([1], p1=1, p2=2),
    ],
    "a sync test's state alone": [
        said("p1", "sync_test", frame=1, checksum=1, again=1, state=[1], state_again=[2])
    ],
    "a skipped first frame": [*sessions(), *frames([2], p1=1, p2=1)],
    "a return to the start": [*sessions(), *frames([1, 0], p1=1, p2=1)],
    "two frames of leaving, before a return": [
        *sessions(3),
        leave("p1", 2, 5),
        leave("p2", 2, 6),
        said("p3", "session", player=2, frame=9),
    ],
    "a second guess": [predicted(1), predicted(2), moved(1)],
}
SOUND = {
    "a predicted frame": [
        *sessions(),
        *frames([1], p1=1),
        frame("p2", 1, 2, confirmed=False),
        frame("p2", 1, 1),
    ],
    "the start as a frame": [*sessions(), *frames([0, 1], p1=1, p2=1)],
    "a session with no first frame": [said("p1", "session", player=0), *frames([7], p1=1, p2=1)],
    "a jump by a resync": [
        *RESYNCING,
        *frames([2, 3], p1=1),
        resync(1, 2),
        frame("p2", 3, 1),
        ALARM,
    ],
    "a resync with no session": [*frames([1, 9], p1=1), resync(1), frame("p2", 9, 1)],
    "a state that the source has since replaced": [
        *RESYNCING,
        said("p1", "resync", frame=1, checksum=2, source="p2"),
        resync(1),
    ],
    "a peer that the other has dropped": [
        *sessions(),
        leave("p2", 0, 2),
        *frames([1], p1=1, p2=1),
        *frames([2], p1=1, p2=2),
    ],
    "a peer that the relay has dropped": [
        said("relay", "session"),
        *sessions(),
        leave("relay", 1, 2),
        *frames([1], p1=1, p2=1),
        *frames([2], p1=1, p2=2),
    ],
    "two that drop each other, and then a third": [
        *sessions(3),
        leave("p1", 1, 5),
        leave("p1", 2, 6),
        leave("p2", 2, 7),
    ],
    "a part that one peer leaves out": [
        only("p1", checksum=1, state=[1]),
        only("p2", state=[1]),
        only("p3", checksum=1),
    ],
    "a client at the start": [sync(0), frame("server", 1, 1), sync(1), sync(1)],
    "a body that drifts on": [moved(1), moved(2), predicted(1)],
    "a guess at an input that is confirmed": [moved(1), predicted(2, since=5)],
    "no limit": [*sessions(), said("p1", "advance", frame=99, confirmed=0)],
    "no session": [said("p1", "advance", frame=99, confirmed=0)],
}


@pytest.mark.parametrize("one_timeline", [True, False])
@pytest.mark.parametrize("case", BROKEN | SOUND)
def test_what_is_a_fault_and_what_is_not(case, one_timeline):
    findings = fed((BROKEN | SOUND)[case], one_timeline).finish()
    assert bool(findings.violations) == (case in BROKEN)
    assert case in BROKEN or not findings.undecided


@pytest.mark.parametrize("part", ["checksum", "inputs", "state"])
def test_a_joined_frame_may_come_in_parts_and_its_last_word_counts(part):
    other = {"inputs" if part == "state" else "state": [0]}
    ours, theirs = only("p1", **{part: 1}, **other), only("p2", **{part: 2})
    for lines in [theirs, only("p2", **other)], [only("p2", **other), theirs]:
        assert fed([ours, *lines], False).finish().verdict == "violated"
    findings = fed([ours, theirs, only("p2", **{part: 1})], False).finish()
    assert findings.verdict == "ok"
    assert "the last word counts" in findings.warnings[0]


@pytest.mark.parametrize("one_timeline", [True, False])
def test_a_state_that_no_server_logged_is_not_ok(one_timeline):
    assert fed([frame("server", 1, 1), sync(2)], one_timeline).finish().verdict == "unknown"
    findings = fed([frame("server", 1, 1), sync(1), sync(2)], one_timeline).finish()
    assert findings.verdict == ("unknown" if one_timeline else "ok")


@pytest.mark.parametrize("one_timeline", [True, False])
@pytest.mark.parametrize("healed", [[resync(1, 3)], frames([4], p2=1, p1=1)])
def test_a_mismatch_starts_afresh_once_it_has_healed(monkeypatch, healed, one_timeline):
    monkeypatch.setattr(repairs, "MAX_FRAMES_APART", 3)
    events = [*RESYNCING, *frames([2, 3], p1=1, p2=2), *healed]
    events += frames(range(3 + len(healed), 7), p1=1, p2=2)
    assert fed(events, one_timeline).finish().verdict == "ok"


def test_a_player_that_joins_again_is_compared_again():
    events = [*sessions(), leave("p1", 1, 1), frame("p1", 1, 1)]
    again = said("p2", "session", player=1, frame=1), *frames([2], p1=1, p2=2)
    assert fed([*events, *again]).finish().verdict == "violated"


def test_a_client_that_boots_again_starts_afresh():
    before = [*frames([1, 2], server=1), sync(2), moved(1)]
    assert fed([*before, *sessions(1), sync(1), predicted(2)]).finish().verdict == "ok"


@pytest.mark.parametrize(
    ("one", "other", "differ"),
    [
        ("10", "a", True),
        ("a", "10", True),
        ("10", "0xa", False),
        (-(2**31), 2**31, False),
        (-(2**31) - 1, 2**31 - 1, True),
        (0, 2**32, True),
    ],
)
def test_checksums_are_alike_only_if_they_spell_the_same_bits(one, other, differ):
    assert checksums_differ(one, other) == differ


@pytest.mark.parametrize(
    "event", [only("p1", checksum=[1], state=1), said("p1", "session", extrapolation="1")]
)
def test_a_field_of_the_wrong_type_is_refused(event):
    with pytest.raises(EventError, match="a number"):
        fed([event])


def test_a_mismatch_waits_for_both_states():
    events = [*sessions(), *frames([1, 2], p1=1, p2=2), state("p1", 0.3)]
    assert not fed(events).violations
    (found,) = fed([*events, state("p2", 0.1 + 0.2), frame("p1", 3)]).violations
    assert found.step == len(events) + 1
    assert (found.details["frame"], found.details["other_fields"]) == (1, 1)
    assert (found.details["body"], found.details["field"]) == ("ball", "position")
    assert found.details["values"] == {"p1": 0.3, "p2": 0.1 + 0.2}


def test_a_mismatch_waits_for_the_peer_that_breaks_the_tie():
    events = [*sessions(3), *frames([1], p1=1, p2=2), state("p1", 1), state("p2", 2)]
    assert not fed(events).violations
    (found,) = fed([*events, frame("p3", 1, 2)]).violations
    assert (found.details["peer"], found.details["outvoted"]) == ("p1", True)


def test_a_mismatch_does_not_wait_for_ever():
    (found,) = fed(frames(range(1, 700), p1=1, p2=2)).violations
    assert found.details["frame"] == 1


def test_a_mismatch_is_not_undone_by_a_later_resync_that_no_session_allows():
    events = [*sessions(), *frames([1], p1=1, p2=2), resync(1)]
    assert fed(events).finish().violations[0].property == FRAMES


@pytest.mark.parametrize(("left_at", "verdict"), [(2, "ok"), (3, "violated")])
def test_a_dropped_player_is_compared_only_until_it_leaves(left_at, verdict):
    events = [*sessions(), *frames([1], p1=1, p2=1), *frames([2], p1=1, p2=2)]
    assert fed([*events, said("p1", "leave", player=1, frame=left_at)]).finish().verdict == verdict


def test_a_desync_that_the_frames_do_not_show_is_not_ok():
    events = [*frames([1], p1=1, p2=1), said("p1", "desync", frame=2, peer="p2")]
    assert fed(events).finish().verdict == "unknown"


@pytest.mark.parametrize(
    "events", [[predicted(2, free=False), moved(1)], [predicted(2), moved(1, free=2)]]
)
def test_a_body_that_something_else_moved_may_be_mispredicted(events):
    assert fed([frame("a", 1), frame("b", 1), *events]).finish().verdict == "ok"


@pytest.mark.parametrize(
    ("every", "lag", "verdict"), [(3, 400, "violated"), (121, 400, "ok"), (30, 300, "ok")]
)
def test_a_client_may_stay_far_behind_only_if_it_hardly_receives(every, lag, verdict):
    events = []
    for n in range(1, 2000):
        events.append(frame("server", n))
        if n > 400 and n % every == 0:
            events.append(said("p1", "sync", frame=n - lag, checksum="aa"))
    assert fed(events).finish().verdict == verdict


def test_a_slow_peer_is_still_compared():
    events = sessions() + frames(range(1, 4000), p1=1) + frames([1], p2=2)
    assert fed(events).finish().verdict == "violated"


@pytest.fixture
def short_memory(monkeypatch):
    monkeypatch.setattr(agreement, "_FORGET_EVERY", 32)
    monkeypatch.setattr(confirmed_frames, "KEPT_FRAMES", 40)
    monkeypatch.setattr(confirmed_frames, "MAX_KEPT_FRAMES", 100)


def test_a_mismatch_that_waits_is_not_forgotten(short_memory):
    events = frames([1], p1=1, p2=2) + frames(range(2, 200), p1=1, p2=1)
    assert fed(events).finish().verdict == "violated"


@pytest.mark.parametrize("late", [frame("p3", 1, 2), sync(1, 2), resync(2)])
def test_going_back_to_a_forgotten_frame_is_not_ok(short_memory, late):
    events = [*frames(range(1, 100), p1=1, p2=1), late]
    assert fed(events).finish().verdict == "unknown"


def test_a_forgotten_prediction_is_not_ok(monkeypatch):
    monkeypatch.setattr(prediction, "MAX_WAITING_INPUTS", 4)
    events = [predicted(2, input=n) for n in range(5, 12)]
    assert fed([*events, moved(1, input=7)]).finish().verdict == "unknown"
    assert fed([*events, moved(1)], False).finish().verdict == "violated"
    events = [moved(1, input=n) for n in range(5, 12)]
    assert fed([*events, predicted(2, since=4, input=7)]).finish().verdict == "unknown"
    late = predicted(1, since=10, input=11), predicted(2)
    assert fed([*events, *late], False).finish().verdict == "violated"


def test_memory_is_flat_although_a_peer_falls_silent(short_memory):
    def peak(length):
        def events():
            yield from sessions(3)
            for n in range(1, length):
                yield from frames([n], p1=n, p2=n)
                yield from (predicted(1, since=n - 1, input=n), moved(1, input=n))

        tracemalloc.start()
        try:
            assert fed(events()).finish().verdict == "ok"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.3 * peak(400) > peak(1200)
