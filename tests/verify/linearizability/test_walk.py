"""The worked example at the top of walk.py."""

from types import SimpleNamespace

from dsim_verify.linearizability.moves import OVERWRITE, READ, Machine, Move
from dsim_verify.linearizability.timeline import Timeline
from dsim_verify.linearizability.trail import order_of
from dsim_verify.linearizability.walk import Walk


def order_when_c_reads(value):
    def move(name, invoked, returned, kind, **states):
        call = SimpleNamespace(name=name, invoked=invoked, returned=returned)
        return Move(call, kind, name, **states)

    moves = [
        move("A", 1, 4, OVERWRITE, gives=1),
        move("B", 2, 3, OVERWRITE, gives=2),
        move("C", 5, 6, READ, needs=value),
    ]
    machine = Machine(0, moves, step=None)
    walk = Walk(Timeline(machine), budget=None)
    return walk.run(100) and "".join(call.name for call in order_of(machine, walk.trail))


def test_a_write_that_nothing_saw_is_hidden_before_the_one_that_returned_first():
    assert order_when_c_reads(2) == "ABC"


def test_a_write_that_was_seen_takes_effect_when_it_returns():
    assert order_when_c_reads(1) == "BAC"


def test_a_read_of_an_overwritten_value_has_no_order():
    assert order_when_c_reads(0) is False
