import pytest
from hypothesis import given
from hypothesis import strategies as st

import dsim
from dsim.netcode.fixed_step import Accumulator, FixedStep, Pacing
from dsim.netcode.metrics import wire_size
from dsim.netcode.peers.input_log import InputLog
from dsim.netcode.peers.messages import Checksum


def steps_by_render_frame(pacing, seconds=10, clock_drift=0.0):
    counts = [0]

    def step():
        counts[-1] += 1
        return True

    def play(host):
        host.set_clock(drift=clock_drift)
        FixedStep(host, pacing).start(step, lambda: counts.append(0))
        yield host.receive()

    def scenario(sim):
        dsim.Network(sim).host("p1", play)
        sim.timer(seconds * dsim.SECOND, sim.stop)

    dsim.run(scenario)
    return counts


@given(st.lists(st.integers(0, 60_000)))
def test_steps_depend_on_the_time_that_passed_and_not_on_how_it_was_cut(lengths):
    accumulator, steps = Accumulator(catch_up=4), 0
    for length in lengths:
        assert accumulator.add(length) == 0
        while accumulator.due:
            accumulator.take()
            steps += 1
    assert steps == sum(lengths) * 60 // dsim.SECOND


@pytest.mark.parametrize("rate", [30, 60, 144])
def test_uneven_and_dropped_render_frames_still_give_sixty_steps_a_second(rate):
    counts = steps_by_render_frame(Pacing(rate, jitter=0.8, dropped_frames=0.05, catch_up=60))
    assert 590 <= sum(counts) <= 600
    assert len(set(counts)) > 2


def test_catching_up_is_capped_and_the_rest_of_the_time_is_given_up():
    counts = steps_by_render_frame(Pacing(dropped_frames=0.2, catch_up=3))
    assert max(counts) == 3
    assert sum(counts) < 550


def test_a_fast_clock_steps_more_often():
    assert 658 <= sum(steps_by_render_frame(Pacing(), clock_drift=0.1)) <= 660
    assert abs(sum(steps_by_render_frame(Pacing(drift=0.3))) - 600) > 2


def test_wire_size_counts_varints_lengths_and_no_names():
    assert [wire_size(number) for number in (0, 63, 64, 8192)] == [1, 1, 2, 3]
    assert wire_size({"position": [0.5, 1.0], "name": "é"}) == 1 + 17 + 3
    assert wire_size(Checksum(100, "0123456789abcdef", 0)) == 2 + 17 + 1


@given(st.lists(st.sampled_from([None, 0, 0.0, -0.0, False, 1, [1]])), st.lists(st.integers(1, 20)))
def test_inputs_arrive_exactly_whatever_runs_come_in_whatever_order(inputs, starts):
    sender, receiver = InputLog(1), InputLog(1)
    for each in inputs:
        sender.append(0, each)
    for first in [*starts, 1]:
        if run := sender.run(0, first):
            receiver.take(run)
    assert repr([receiver.row(frame + 1)[0] for frame in range(receiver.have[0])]) == repr(inputs)
