"""Watches the time and the memory that one check takes."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from dsim_traces.durations import SECOND, parse_duration
from dsim_traces.errors import UsageError
from dsim_verify.linearizability.budget import BudgetSpentError

MB = 1 << 20
_DEFAULT_MEMORY_BYTES = 4096 * MB
_LOOK_EVERY_S = 0.05
# Where the system does not tell: a typical object, with its place in a table.
_BYTES_PER_BLOCK = 120
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])i?b?)?")


class MemorySpentError(BudgetSpentError):
    """Unlike time, memory comes back when the search that took it ends."""


class Limits:
    """The clock starts now, and memory counts from what is in use now."""

    def __init__(
        self,
        timeout_s: float | None = None,
        memory_bytes: int | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        self.doing: Callable[[], str] = lambda: "reading"
        self._timeout_s = timeout_s
        self._memory_bytes = memory_bytes or _default_memory_bytes()
        self._progress = progress
        self._started = monotonic()
        self._next_look = self._started + _LOOK_EVERY_S
        self._bytes_before = _bytes_in_use()

    def seconds_left(self) -> float | None:
        if self._timeout_s is None:
            return None
        return max(0.0, self._started + self._timeout_s - monotonic())

    def time_limit(self) -> str:
        return f"the time limit of {self._timeout_s:g} s"

    def watch(self) -> None:
        now = monotonic()
        if self._timeout_s is not None and now - self._started > self._timeout_s:
            raise BudgetSpentError(self.time_limit())
        if now < self._next_look:
            return
        self._next_look = now + _LOOK_EVERY_S
        if _bytes_in_use() - self._bytes_before > self._memory_bytes:
            raise MemorySpentError(f"the memory limit of {self._memory_bytes / MB:,.0f} MB")
        if self._progress and now - self._started > 1:
            self._progress(f"{self.doing()}, {now - self._started:.0f} s")


def parse_timeout(text: str) -> float:
    """Seconds, from "2.5" or "500ms"."""
    try:
        seconds = float(text)
    except ValueError:
        seconds = parse_duration(text) / SECOND
    if not seconds > 0:
        raise UsageError(f"a time-out must be more than 0 seconds, not {text}")
    return seconds


def parse_memory(text: str) -> int:
    """Bytes, from "2GB" or a number of megabytes."""
    match = _SIZE.fullmatch(text.strip().lower())
    size = int(float(match[1]) * 1024 ** " kmgt".index(match[2] or "m")) if match else 0
    if size < MB:
        raise UsageError(f"{text!r} is not a memory limit of at least 1MB. Write 500MB or 2GB")
    return size


def _default_memory_bytes() -> int:
    installed = []
    with suppress(AttributeError, ValueError, OSError):
        installed.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(ValueError, OSError):
        installed.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min([_DEFAULT_MEMORY_BYTES, *(size // 2 for size in installed if size > 0)])


def _bytes_in_use() -> int:
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return sys.getallocatedblocks() * _BYTES_PER_BLOCK
