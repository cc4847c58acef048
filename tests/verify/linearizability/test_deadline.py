"""A time limit ends the check, whatever the user's model is doing."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dsim
from dsim_verify.linearizability import history_check

READ = [{"process": 0, "type": type, "f": "read", "value": 1} for type in ("invoke", "ok")]


def looping(state, op):
    while True:
        pass


def yielding(state, op):
    yield from itertools.count()


@pytest.fixture
def waiting(monkeypatch):
    monkeypatch.setattr(history_check, "_GRACE_S", 0.01)
    released = threading.Event()
    yield lambda *_: released.wait()
    released.set()


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize("stuck", ["looping", "yielding", "waiting", "key"])
def test_a_model_that_never_returns_is_unknown(waiting, stuck, in_thread):
    step = {"looping": looping, "yielding": yielding}.get(stuck, waiting)
    model = dsim.Model(0, step, key=waiting if stuck == "key" else None)

    def check():
        return dsim.check_history(READ, model, timeout=0.02)

    with ThreadPoolExecutor() as pool:
        result = pool.submit(check).result() if in_thread else check()
    assert (result.verdict, "the time limit of 0.02 s" in result.explanation) == ("unknown", True)


def test_a_violation_stands_if_the_model_gets_stuck_while_it_is_explained(waiting, monkeypatch):
    def with_no_time_left(seconds, work, otherwise):
        with pytest.raises(TimeoutError):
            work()
        return otherwise()

    def stuck(*_):
        raise TimeoutError

    monkeypatch.setattr(history_check, "within", with_no_time_left)
    monkeypatch.setattr(history_check, "explain", stuck)
    result = dsim.check_history(READ, dsim.Model(0, lambda state, op: dsim.Refuse), timeout=60)
    assert (result.verdict, result.counterexample) == ("violated", READ)


def test_a_model_s_mistake_still_reaches_the_caller():
    with pytest.raises(dsim.UsageError, match="ZeroDivisionError"):
        dsim.check_history(READ, dsim.Model(0, lambda state, op: 1 / state), timeout=60)
