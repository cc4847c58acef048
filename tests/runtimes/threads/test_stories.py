"""What a violation says of a race or a deadlock."""

import random
import re
import threading
import time
from types import SimpleNamespace

import dsim
from thread_programs import on_a_host, together

SIDES = 6


def lost_update():
    account = SimpleNamespace(balance=0)

    def deposit():
        account.balance += 1

    together(deposit, deposit)
    assert account.balance == 2


def stale_after_a_sleep():
    items = [1]

    def take():
        if items:
            time.sleep(1)
            items.pop()

    together(take, take)


def opposite_orders():
    first, second = threading.Lock(), threading.RLock()

    def take(outer, inner):
        with outer:
            time.sleep(1)
            with inner:
                pass

    together(lambda: take(first, second), lambda: take(second, first))


def stories(program, seeds):
    """Each is a list of lines, with no numbers in them."""
    results = (dsim.run(on_a_host(program), seed=seed) for seed in range(seeds))
    return [
        [re.sub(r"\d+", "N", line.text) for line in result.violations[0].evidence]
        for result in results
        if result.violations
    ]


def test_a_lost_update_is_told_in_three_lines_whatever_else_was_switched():
    told = stories(lost_update, 100)
    access = "account.balance at test_stories.py line N"
    assert len(told) > 1
    for story in told:
        assert story == [
            f"Thread-N (deposit) read {access}, and then lost its turn",
            f"Thread-N (deposit) wrote {access}",
            f"Thread-N (deposit) went on, and wrote {access}",
        ]


def test_random_numbers_and_constants_are_not_told_as_shared_data():
    def program():
        def draw():
            for _ in range(3):
                random.choice(str(SIDES))
                random.random()

        together(draw, draw)
        raise AssertionError

    assert not any(stories(program, 15))


def test_a_race_across_a_wait_is_told_too():
    assert [
        "Thread-N (take) read items at test_stories.py line N, and then waited",
        "Thread-N (take) called items.pop() at test_stories.py line N",
        "Thread-N (take) went on, and called items.pop() at test_stories.py line N",
    ] in stories(stale_after_a_sleep, 8)


def test_a_deadlock_gives_each_waiter_and_each_holder_a_line_of_source():
    line = (
        "Thread-N (<lambda>) waits for a lock at test_stories.py line N (with inner:). "
        "Thread-N (<lambda>) took it at test_stories.py line N"
    )
    assert stories(opposite_orders, 4) == [[line, line]] * 4


def test_a_wait_that_nothing_can_end_is_a_deadlock():
    [violation] = dsim.run(on_a_host(lambda: threading.Event().wait())).violations
    assert violation.property == "no deadlock"
    assert "main waits in Event.wait() at test_stories.py" in violation.evidence[0].text


def test_show_words_the_steps_of_threads(cli):
    seed = next(s for s in range(200) if not dsim.run(on_a_host(lost_update), seed=s))
    dsim.run(on_a_host(lost_update), seed=seed, trace="race.jsonl")
    shown = cli("show", "race.jsonl").out
    assert "loses its turn before it can write account.balance, in deposit" in shown
    assert re.search(r"waits for Thread-\d \(deposit\) to end", shown)
    assert "event thread" not in shown


def checkers_stories(work):
    """The lines about threads under a wrong read, which comes after two threads did `work`."""

    def scenario(sim):
        def main(host):
            shared = SimpleNamespace(count=0)
            together(lambda: work(shared), lambda: work(shared))
            sim.invoke("client", "read").ok("never written")

        dsim.Network(sim).host("a", main)
        sim.check("register")

    violations = [dsim.run(scenario, seed=seed).violations[0] for seed in range(15)]
    assert {violation.property for violation in violations} == {"linearizability"}
    return [line.text for each in violations for line in each.evidence if "Thread" in line.text]


def test_a_checkers_violation_tells_of_stale_data_and_of_no_other_switch():
    def overwrite(shared):
        shared.count = 1
        shared.count = 2

    def add(shared):
        shared.count += 1

    assert checkers_stories(overwrite) == []
    assert any("went on, and wrote shared.count" in text for text in checkers_stories(add))
