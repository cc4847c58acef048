from dataclasses import dataclass, field
from enum import Enum
from functools import partial

import dsim
from dsim.kernel.inspected import inspected_values
from dsim.report.privacy import Privacy

LIMIT = 3


class Role(Enum):
    LEADER = 1


@dataclass(slots=True)
class Replica:
    log: list = field(default_factory=list)
    role: Role = Role.LEADER
    unread: int = 0

    def is_short(self):
        return len(self.log) < LIMIT


def test_a_failed_always_shows_each_replica_and_changes_no_hash():
    def scenario(sim, checked: bool = True):
        replicas = {f"replica {n}": Replica([f"entry {i}" for i in range(3)]) for n in range(3)}
        sim.timer(5, lambda: replicas["replica 2"].log.pop())
        if checked:
            sim.always("agree", lambda: len({tuple(it.log) for it in replicas.values()}) == 1)

    result = dsim.run(scenario)
    assert [(it.step, it.text) for it in result.violations[0].evidence] == [
        (2, "replicas['replica 0'] is Replica(log=['entry 0', 'entry 1', 'entry 2'])"),
        (2, "replicas['replica 1'] is Replica(log=['entry 0', 'entry 1', 'entry 2'])"),
        (2, "replicas['replica 2'] is Replica(log=['entry 0', 'entry 1'])"),
    ]
    assert result.hash == dsim.run(scenario, options={"checked": False}).hash


def test_a_missed_eventually_shows_its_values_and_is_not_called_again_for_them():
    calls = []

    def count():
        calls.append(None)

    def scenario(sim):
        seen = {2, 1}
        sim.eventually("seen", lambda wanted=7: count() or wanted in seen)

    texts = [it.text for it in dsim.run(scenario).violations[0].evidence]
    assert {"wanted is 7", "seen is {1, 2}", f"calls is {calls}"} <= set(texts)


def test_methods_partials_and_globals_are_followed():
    replica = Replica([1, 2, 3])
    assert inspected_values(lambda: replica.is_short()) == [
        "replica is Replica(log=[1, 2, 3])",
        "LIMIT is 3",
    ]
    assert inspected_values(replica.is_short)[0] == "self is Replica(log=[1, 2, 3])"
    assert inspected_values(partial(lambda it: it.role, replica)) == [
        "it is Replica(role=Role.LEADER)"
    ]


def test_none_of_the_users_code_runs():
    ran = []

    def spy(*_):
        ran.append(1)
        return 0

    hooks = dict.fromkeys(("__repr__", "__iter__", "__len__", "__getattribute__", "__eq__"), spy)
    values = [type("Spy", (base,), hooks)() for base in (object, list, dict, set, str, int)]
    object.__setattr__(values[0], "size", 4)
    assert inspected_values(lambda: values) == ["values is [Spy(size=4), [], {}, set(), '', 0]"]
    assert not ran


def test_values_are_bounded_and_have_no_addresses():
    circle = []
    circle += [circle, object(), repr(object()), 10**5000, {object(), object()}]
    wide = {n: list(range(1000)) for n in range(1000)}
    lines = inspected_values(lambda: (circle, wide))
    assert len(lines) <= 16
    assert max(map(len, lines)) < 240
    assert "0x" not in "".join(lines)
    assert any("987 more, 999]" in line for line in lines)


def test_private_text_is_hidden_or_left_whole_for_a_report_to_redact():
    secret = "hunter2-and-more"
    state = {"password": "swordfish", "fencing_token": 7, "a": secret, "b": "x" * 115 + secret}
    text = Privacy({secret: "a variable"}).redact("\n".join(inspected_values(lambda: state)))
    assert "'fencing_token': 7" in text
    assert "<env>" in text
    assert "swordfish" not in text
    assert "hunt" not in text
