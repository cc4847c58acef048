"""Two threads ask one iCalendar time zone for offsets, and its two cache lists fall out of step."""

import collections
import collections.abc
import io
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

from dateutil import tz

collections.Callable = collections.abc.Callable  # The old release still looks for it here.

ZONE = """BEGIN:VTIMEZONE
TZID:Example
BEGIN:STANDARD
DTSTART:20191027T030000
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:20190331T020000
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
END:DAYLIGHT
END:VTIMEZONE
"""
zone = tz.tzical(io.StringIO(ZONE)).get()


def hours_ahead(month):
    return zone.utcoffset(datetime(2020, month, 15)) / timedelta(hours=1)


with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(hours_ahead, [1, 7, 1, 7])) == [1, 2, 1, 2]
