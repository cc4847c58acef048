import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsim_traces.durations import format_duration, format_time, parse_duration
from dsim_traces.errors import UsageError


def test_durations_are_read_exactly():
    texts = ["0", "500ms", "1.1s", "2m", "1h", " 10 S", ".5ms"]
    expected = [0, 500_000, 1_100_000, 120_000_000, 3_600_000_000, 10_000_000, 500]
    assert list(map(parse_duration, texts)) == expected


@pytest.mark.parametrize("text", ["", "10", "ms", "-1s", "1e3s", "1d", "0.1us", "1,5s"])
def test_what_is_not_a_duration_is_refused(text):
    with pytest.raises(UsageError, match=repr(text)):
        parse_duration(text)


@given(st.integers(0, 10**15))
def test_a_formatted_duration_reads_back(duration_us):
    assert parse_duration(format_duration(duration_us)) == duration_us


def test_only_whole_microseconds_are_shown_as_milliseconds():
    assert (format_time(1_731_204), format_time(2.5)) == ("1,731.204 ms", "2.5")
