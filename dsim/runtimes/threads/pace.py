"""Decides how much time a thread's work takes, so that a loop which polls lets the world go on.

Code takes no virtual time at first. A thread that keeps looping without sleeping is charged about
what a processor would take, and then ever more, so that spinning for a minute stays cheap.
"""

# In units of 50 ns: a turn of a counted loop, a use of a lock, and a poll or any other turn.
COUNTED_TURN = 1
SYNCHRONISATION = 2
POLL = 20
_UNITS_A_MICROSECOND = 20
_LEAST_NAP_US = 100
# The charge grows with the cube of the work from about here, up to this many times the real one.
_KNEE_US = 10_000
_MOST_SLOWDOWN = 200
# Another thread's time limit may be for this very work, which must then not seem slow so soon.
_KNEE_UNDER_LIMIT_US = 100_000
# To ask one of these and get nothing leaves it as it was.
POLLED_TYPES = frozenset({"Queue", "SimpleQueue", "Lock", "RLock", "Event", "Semaphore"})


class Workload:
    """The work that a thread has done since it last let time pass."""

    __slots__ = ("_charged", "_first", "done", "due")

    def __init__(self, *, in_library: bool) -> None:
        # A library does more on its first call than later, which must not move a nap.
        self._first = _LEAST_NAP_US * _UNITS_A_MICROSECOND * (100 if in_library else 2)
        self.reset()

    def reset(self) -> None:
        self.done = self._charged = 0
        self.due = self._first

    def charge_us(self, *, is_under_limit: bool = False) -> int:
        """The length of the nap that is due."""
        real_us = (self.done - self._charged) // _UNITS_A_MICROSECOND
        knee_us = _KNEE_UNDER_LIMIT_US if is_under_limit else _KNEE_US
        knees = self.done / _UNITS_A_MICROSECOND / knee_us
        self._charged = self.done
        self.due = self.done + max(self._first, self.done // 50)
        return int(real_us * min(1 + 0.3 * knees * knees, _MOST_SLOWDOWN))


def idle_nap_us(spun_for_us: float) -> int:
    """For a loop that only looks at shared state. Any other thread that acts ends the nap."""
    return _LEAST_NAP_US + int(spun_for_us / 20)
