import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsim import MS
from dsim.netcode.checksum import state_checksum
from dsim.netcode.server.interpolating import blend
from dsim.netcode.server.jitter_buffer import JitterBuffer
from dsim.netcode.server.packing import Packer
from dsim.netcode.server.seat import Seat
from dsim.netcode.server.slerp import slerp
from dsim.netcode.server.timeline import Timeline, time_of


def turned(angle):
    sine = math.sin(angle / 2)
    return [sine * 2 / 7, sine * 3 / 7, sine * 6 / 7, math.cos(angle / 2)]


@given(st.floats(-7, 7), st.floats(-3.1, 3.1), st.floats(0, 6), st.sampled_from([1, -1]))
def test_slerp_turns_the_short_way_at_a_steady_rate(start, turn, share, sign):
    end = [sign * part for part in turned(start + turn)]
    expected = turned(start + share * turn)
    assert slerp(turned(start), end, share) == pytest.approx(expected, abs=1e-9)


def moving_timeline(delay, extrapolation, frames):
    """A body that moves one unit and turns a tenth of a radian in each frame."""
    timeline = Timeline(delay, extrapolation)
    for frame in frames:
        timeline.add(frame, {"box": (frame, 0, 0, *turned(frame / 10))})
    return timeline


def test_a_client_draws_between_snapshots_behind_the_delay():
    timeline = moving_timeline(100 * MS, 0, [])
    for frame in range(3, 60):
        if frame % 3 == 0:
            timeline.add(frame, {"box": (frame, 0, 0, *turned(frame / 10))})
        moment = timeline.advance(time_of(frame + 1) - time_of(frame))
    assert not moment.beyond_us
    assert blend(moment)["box"] == pytest.approx([54, 0, 0, *turned(5.4)], abs=1e-3)
    assert blend(timeline.advance(25 * MS))["box"][0] == pytest.approx(55.5, abs=1e-3)


def test_without_snapshots_a_body_goes_on_up_to_the_limit_and_freezes():
    timeline = moving_timeline(0, 100 * MS, [3, 6])
    moments = [timeline.advance(10 * MS) for _ in range(100)]
    assert not moments[0].frozen
    assert (moments[-1].frozen, moments[-1].beyond_us) == (True, 100 * MS)
    assert blend(moments[-1])["box"] == pytest.approx([12, 0, 0, *turned(1.2)])


def test_playback_jumps_ahead_after_a_long_gap():
    timeline = moving_timeline(100 * MS, 0, [3, 6, 600])
    assert timeline.advance(10 * MS).at_us == time_of(600) - 90 * MS


def test_repeated_and_late_inputs_are_taken_once_and_in_order():
    buffer = JitterBuffer(0)
    for first, values in [(1, "ab"), (1, "abc"), (1, "a"), (3, "cd"), (7, "g"), (5, "ef")]:
        buffer.add(first, values)
    taken = [buffer.take() for _ in range(6)]
    assert taken == [(1, "a"), (2, "b"), (3, "c"), (4, "d"), (7, "g"), None]


def test_the_margin_absorbs_inputs_that_come_in_bursts():
    buffer, taken = JitterBuffer(2), []
    for frame in range(200):
        if frame == 0 or frame % 3 == 0:
            buffer.add(1, [0] * (frame + 1))
        taken.append(buffer.take())
    assert taken == [None, None, *((number, 0) for number in range(1, 199))]


def test_a_backlog_of_inputs_is_dropped_within_a_second():
    buffer = JitterBuffer(2)
    for frame in range(61):
        buffer.add(1, [0] * (frame + 50))
        number, _ = buffer.take()
    assert buffer.received - number == 2


def test_the_first_input_after_a_gap_does_not_count_as_predictable():
    seat, runs = Seat(0), []
    for arrived in (1, 2, 3, 3, 4, 5):
        seat.buffer.add(1, [0] * arrived)
        seat.next_frame()
        seat.note_step(free=True)
        runs.append(seat.free)
    assert runs == [0, 1, 2, 0, 0, 1]


def test_a_silent_player_holds_its_input_briefly_and_then_has_none():
    seat, inputs = Seat(0), []
    seat.buffer.add(1, ["left"])
    for _ in range(20):
        seat.next_frame()
        inputs.append(seat.input)
    assert inputs == ["left"] * 16 + [None] * 4


numbers = st.floats(allow_nan=False) | st.floats(width=32, allow_nan=False) | st.integers()
fields = st.fixed_dictionaries({"at": st.lists(numbers, min_size=1, max_size=2), "hp": numbers})


@given(st.dictionaries(st.sampled_from("ab"), fields, min_size=1))
def test_packing_loses_no_bit_whatever_the_layout(state):
    packer = Packer({"a": {"at": [0.0, 0.0], "hp": 1}})
    assert state_checksum(packer.unpack(packer.pack(state))) == state_checksum(state)


def test_floats_take_four_bytes_where_that_is_exact():
    packer = Packer({"a": {"at": [0.0, 0.0]}})
    sizes = [len(packer.pack({"a": {"at": [-0.0, x]}}).floats) for x in (0.5, 0.1, 1e300)]
    assert sizes == [8, 16, 16]
