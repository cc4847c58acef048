import pytest

from dsim_traces.errors import UsageError
from workload_histories import call, judge, outcome


def send(offset, message, process=0, status="ok"):
    return call(
        "send", [["send", "k", message]], [["send", "k", [offset, message]]], status, process
    )


def poll(*pairs, process=1):
    return call("poll", [["poll"]], [["poll", {"k": [*map(list, pairs)]}]], process=process)


def assign(*keys):
    return call("assign", list(keys), process=1)


A, B, C = (0, "a"), (5, "b"), (6, "c")
SENT = send(*A) + send(*B) + send(*C)
ALL = poll(A, B, C, process=2)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (SENT + poll(A, B) + poll() + poll(C), "ok"),
        (send(*A, status="info") + poll(A), "ok"),
        (send(*A, status="info") + send(*B, process=3) + poll(B), "ok"),
        (send(*A, status="fail") + poll(A), {"no unexpected messages"}),
        (poll(A), {"no unexpected messages"}),
        (SENT + poll(B, C), {"no lost writes"}),
        (SENT + poll(A, B), {"no unseen writes"}),
        (send(*A) + poll(A) + send(*B), "unknown"),
        (SENT, "unknown"),
        (send(*A) + send(0, "z", process=3) + poll(A), {"consistent offsets", "no lost writes"}),
        (send(*A) + poll(A, (1, "a")), {"no duplicate messages"}),
        (send(*A) + send(1, "a") + poll(A, (1, "a")), "ok"),
        (send(*B) + send(*A) + poll(A, B), {"monotonic sends"}),
        (SENT + ALL + poll(A, B) + poll(B), {"monotonic polls"}),
        (SENT + ALL + poll(B, A), {"monotonic polls"}),
        (SENT + ALL + poll(A, C), {"no skipped messages"}),
        (SENT + ALL + poll(A) + poll(C), {"no skipped messages"}),
        (SENT + ALL + poll(A) + assign("k", "j") + poll(C), {"no skipped messages"}),
        (SENT + ALL + poll(A) + assign("j") + assign("k") + poll(C), "ok"),
        (SENT + ALL + poll(B) + call("crash", status="info", process=1) + poll(A), "ok"),
    ],
)
def test_verdicts(history, expected):
    assert outcome(history) == expected


def test_the_last_polls_can_be_allowed_to_lag():
    assert outcome(SENT + poll(A), "kafka", allow_unseen=True) == "ok"


@pytest.mark.parametrize("history", [SENT + poll(A), poll() + SENT])
def test_clients_that_poll_to_the_end_are_not_advised_to_lag(history):
    assert "allow_unseen" in repr(judge(history, "kafka").findings)
    assert "allow_unseen" not in repr(judge(history, "kafka", awaits_final_read=True).findings)


def test_a_timed_out_transaction_that_is_partly_seen_is_not_passed():
    both = call("send", [["send", "k", "a"], ["send", "j", "b"]], status="info")
    assert outcome(both + poll(A)) == "unknown"


def test_a_reply_of_another_shape_is_refused():
    with pytest.raises(UsageError, match="line 1: kafka needs"):
        judge(call("poll", [["poll"]], [["poll", {"k": [1, 2]}]]), "kafka")
