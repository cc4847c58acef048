"""Each kind of fault, from a written plan: what it does, and that it is counted."""

from types import SimpleNamespace

import pytest

import dsim
from dsim import MS
from dsim.kernel.scenario import Scenario
from dsim.runs.runner import Recipe, Run
from dsim_traces.errors import InputError
from dsim_traces.plans.reading import plan_from, read_plan

ALL = list(range(10))


def run(function, plan, seed=0):
    plan = plan_from([plan]) if isinstance(plan, str) else plan
    result = Run(Recipe(Scenario.of(function), seed, faults=plan)).execute()
    assert result.verdict == "ok", result.violations
    return result.stats.get("faults_by_kind")


def chatter(plan):
    """a, b and c tell each other n at 10n ms, which takes 1 ms. b leads from 30 ms."""
    seen = SimpleNamespace(arrivals={}, boots=[], clocks=[], actions=[])

    def talk(host):
        def tick(number):
            for other in "abc".replace(host.name, ""):
                host.send(other, number)
            if host.name == "a":
                seen.clocks.append((host.sim.now, host.now))
            if (host.name, number) == ("b", 3):
                host.sim.emit("leader")
            if number < 9:
                host.timer(10 * MS, lambda: tick(number + 1))

        seen.boots.append((host.name, host.sim.now))
        if host.sim.now == 0:
            tick(0)
        while True:
            sender, number = yield host.receive()
            seen.arrivals.setdefault(sender + host.name, []).append((number, host.sim.now))

    def scenario(sim):
        network = dsim.Network(sim, delay=(MS, MS))
        network.action("note", seen.actions.append)
        for name in "abc":
            network.host(name, talk)

    seen.hits = run(scenario, plan)
    seen.got = lambda link: [number for number, _ in seen.arrivals.get(link, ())]
    seen.delays = lambda link: [time // MS - 10 * number for number, time in seen.arrivals[link]]
    return seen


def journal(plan, seed=0):
    """What a host finds after a crash, having synced record 0 and then appended 1 to 4."""
    seen = SimpleNamespace()

    def writer(host):
        seen.records = host.disk.read("log")
        if seen.records is None:
            host.disk.append("log", "record 0")
            yield host.disk.sync()
            seen.synced_at = host.sim.now
            for number in range(1, 5):
                host.disk.append("log", f"record {number}")

    seen.hits = run(lambda sim: dsim.Network(sim).host("a", writer), plan, seed)
    return seen


def test_a_crashed_host_misses_messages_and_boots_again():
    seen = chatter("at 25ms crash a for 30ms")
    assert seen.got("ba") == [0, 1, 2, 6, 7, 8, 9]
    assert seen.boots[3:] == [("a", 55 * MS)]
    assert seen.hits == {"crash": 1}


def test_restart_boots_hosts_that_are_down_or_up():
    seen = chatter("at 5ms crash a, at 25ms restart a and c")
    assert seen.boots[3:] == [("a", 25 * MS), ("c", 25 * MS)]
    assert seen.hits == {"crash": 2}


@pytest.mark.parametrize("plan", ["at 15ms pause a for 20ms", "at 15ms pause a, at 35ms resume a"])
def test_a_paused_host_gets_its_messages_late(plan):
    seen = chatter(plan)
    assert seen.delays("ba") == [1, 1, 15, 5, 1, 1, 1, 1, 1, 1]
    assert seen.hits == {"pause": 1}


def test_a_skewed_clock_reads_wrong_and_fires_timers_early():
    seen = chatter("at 10ms skew the clock of a by -3ms and +100%")
    assert seen.clocks[:3] == [(0, 0), (10 * MS, 7 * MS), (15 * MS, 17 * MS)]
    assert seen.hits == {"clock": 1}


def test_a_slow_disk_takes_longer_to_sync():
    slow = journal("at 0 slow the disk of a by 20ms")
    assert slow.synced_at == journal("at 1s heal").synced_at + 20 * MS
    assert slow.hits == {"slow-disk": 1}


def test_a_crash_loses_unsynced_writes():
    assert journal("at 1s crash a for 1ms").records == ["record 0"]


def test_a_crash_can_keep_any_first_few_unsynced_writes():
    plan = "at 1s crash a keeping some unsynced writes for 1ms"
    found = {tuple(journal(plan, seed).records) for seed in range(60)}
    assert found == {tuple(f"record {n}" for n in range(count)) for count in range(1, 6)}


def test_a_crash_can_tear_the_last_write():
    *whole, torn = journal("at 1s crash a tearing the last write for 1ms").records
    assert whole == [f"record {n}" for n in range(4)]
    assert "record ".startswith(torn)


def test_a_crash_can_wait_for_a_write():
    seen = journal("at 0 when a host writes, crash it")
    assert not hasattr(seen, "synced_at")
    assert seen.hits == {"crash": 1}


def test_a_crash_can_wait_for_an_event():
    seen = chatter("at 0 when a host emits leader, wait 2ms, then crash it for 1ms")
    assert seen.boots[3:] == [("b", 33 * MS)]


def test_isolating_the_leader_waits_for_one_and_heal_ends_it():
    seen = chatter("at 5ms isolate the leader, at 55ms heal")
    assert seen.got("ab") == seen.got("bc") == [0, 1, 2, 6, 7, 8, 9]
    assert seen.got("ac") == ALL
    assert seen.hits == {"partition": 1}


def test_a_host_in_no_group_is_a_bridge():
    seen = chatter("at 0 partition a | c")
    assert seen.got("ac") == seen.got("ca") == []
    assert seen.got("ab") == seen.got("bc") == ALL


def test_a_cut_is_one_way_and_drops_what_is_in_flight():
    seen = chatter("at 20.5ms cut a -> b")
    assert (seen.got("ab"), seen.got("ba")) == ([0, 1], ALL)


def test_loss_takes_some_messages_of_its_links_only():
    seen = chatter("at 0 lose 50% of messages between a and b")
    assert 0 < len(seen.got("ab")) < 10
    assert 0 < len(seen.got("ba")) < 10
    assert seen.got("ac") == ALL
    assert seen.hits == {"loss": 1}


def test_a_duplicate_arrives_twice():
    seen = chatter("at 0 duplicate all messages from a")
    assert (seen.got("ab"), seen.got("ba")) == (sorted(ALL * 2), ALL)
    assert seen.hits == {"duplicate": 1}


def test_reordered_messages_all_arrive_in_another_order():
    seen = chatter("at 0 reorder all messages by up to 100ms")
    assert seen.got("ab") != sorted(seen.got("ab")) == ALL
    assert seen.hits == {"reorder": 1}


def test_a_delay_holds_for_messages_sent_while_it_lasts():
    seen = chatter("at 15ms delay messages to b by 4ms for 20ms")
    assert seen.delays("ab") == [1, 1, 5, 5, 1, 1, 1, 1, 1, 1]
    assert seen.hits == {"delay": 1}


def test_a_clog_holds_messages_until_it_ends():
    seen = chatter("at 15ms clog messages from a to b for 20ms")
    assert seen.delays("ab") == [1, 1, 16, 6, 1, 1, 1, 1, 1, 1]
    assert seen.hits == {"clog": 1}


def test_recover_ends_faults_and_cancels_those_that_wait():
    seen = chatter(
        "at 5ms crash a, at 5ms isolate c, at 5ms when b emits leader, crash it, at 25ms recover"
    )
    assert seen.boots[3:] == [("a", 25 * MS)]
    assert seen.got("bc") == [0, 3, 4, 5, 6, 7, 8, 9]
    assert seen.hits == {"crash": 1, "partition": 1}


def test_a_new_profile_changes_the_delay():
    assert min(chatter("at 0 switch to global").delays("ab")) >= 100
    assert chatter("at 0 switch to lan with 100% loss").got("ab") == []


def test_an_action_reaches_the_scenario():
    assert chatter('at 1ms do note with {"x": [1]}, at 2ms do note').actions == [{"x": [1]}, None]


@pytest.mark.parametrize(
    "fault",
    [
        "isolate a for 1ms",
        "lose all messages for 1ms",
        "pause a for 1ms",
        "skew the clock of a by 1s for 1ms",
        "slow the disk of a by 1s",
        "when a host emits nothing, crash it",
    ],
)
def test_a_fault_that_changes_nothing_is_not_counted(fault):
    assert chatter(f"at 5ms {fault}").hits == {}


def test_an_unknown_host_is_reported_with_its_line(tmp_path):
    (tmp_path / "plan.txt").write_text("at 2s heal\nat 1s crash d\n")
    with pytest.raises(InputError, match=r"plan\.txt, line 2: there is no host 'd'"):
        chatter(read_plan(tmp_path / "plan.txt"))
