"""Watches a run through Python's profile and trace hooks, for what can make two runs differ."""

import datetime
import linecache
import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from dsim.patching.current import current
from dsim.patching.imports import is_importing_library
from dsim.patching.ownership import (
    Owner,
    is_machinery,
    owner_of_code,
    shows_code_under_test,
)
from dsim.patching.random_state import GLOBAL_GENERATOR
from dsim.runs.runner import Run
from dsim.search.audit import leftovers
from dsim.search.audit.expressions import hazards_at
from dsim.search.audit.trials import Cause, Sighting
from dsim_traces.steps import Step

# Following every line is slow, so it is done only for this many steps at each end.
_STEPS_TRACED = 1_000
# Libraries go through many sets to no effect, so only the steps just before the difference count.
_STEPS_TRACED_IN_LIBRARIES = 20
_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime")
_FILE_TIMES = {f"{form}{letter}time" for form in ("st_", "get") for letter in "amc"}
_NO_DRAW = ("seed", "getstate", "setstate")


class Probe:
    def __init__(self, source: str, until: int) -> None:
        self._package = "" if ".py:" in source else source.partition(":")[0].partition(".")[0]
        self._until = until
        self._run: Run | None = None
        self._is_seeded = False
        self._seen: dict[tuple[Cause, str, str, int], int] = {}
        self._library_files: set[str] = set()
        self._changed: list[Sighting] = []
        self._last_called: dict[CodeType, int] = {}

    @contextmanager
    def watching_import(self) -> Iterator[None]:
        with self._hooked():
            yield

    @contextmanager
    def watching(self, run: Run) -> Iterator[None]:
        def after_step(step: Step, *_: bytes) -> None:
            number = step["step"]
            if number == self._until:
                sys.setprofile(None)
                sys.settrace(None)
            elif number < self._until:
                is_near = number < _STEPS_TRACED or number > self._until - _STEPS_TRACED
                sys.settrace(self._on_call if is_near else None)
            elif number > self._until + _STEPS_TRACED:
                run.halt()

        self._run = run
        run.sim.engine.log.observers.append(after_step)
        before = leftovers.snapshot(self._package)
        try:
            with self._hooked():
                yield
        finally:
            after = leftovers.snapshot(self._package)
            self._changed = leftovers.changes(before, after, self._last_called)

    def sightings(self) -> tuple[Sighting, ...]:
        """Those in the code under test come before those in libraries, and the latest first."""
        seen = [
            Sighting(cause, what, step, file, line, linecache.getline(file, line).strip())
            for (cause, what, file, line), step in reversed(self._seen.items())
        ]
        seen.sort(key=lambda each: each.file in self._library_files)
        return (*seen, *self._changed)

    @contextmanager
    def _hooked(self) -> Iterator[None]:
        sys.settrace(self._on_call)
        sys.setprofile(self._on_profile)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.settrace(None)

    @property
    def _step(self) -> int:
        return self._run.sim.engine.log.count if self._run else 0

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self._is_own(frame):
            return self._on_line if self._is_watched_library(frame) else None
        self._last_called[frame.f_code] = self._step
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            for cause, what in hazards_at(frame):
                self._note(cause, what, frame)
        return self._on_line

    def _on_profile(self, frame: FrameType, event: str, function: Any) -> None:
        found: tuple[Cause, str] | None = None
        if event == "c_call":
            found = self._of_built_in(function, frame)
        elif event == "call":
            found = self._of_python(frame)
        if found and (caller := self._own_caller(frame)):
            self._note(*found, caller)
        if found and self._is_watched_library(frame):
            self._note(*found, frame)

    def _of_python(self, frame: FrameType) -> tuple[Cause, str] | None:
        if frame.f_code is threading.Thread.start.__code__:
            return "thread", "a real thread is started"
        if frame.f_code is random.Random.seed.__code__:
            unseeded = frame.f_locals["a"] is None
            if frame.f_locals["self"] is GLOBAL_GENERATOR and self._own_caller(frame):
                self._is_seeded = not unseeded
            if unseeded and (self._run is None or current.run is None):
                return "unseeded random", "a generator is seeded by the operating system"
        return None

    def _of_built_in(self, function: Any, frame: FrameType) -> tuple[Cause, str] | None:
        """The functions that follow the simulation are not built-ins while it runs."""
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        module = getattr(function, "__module__", None)
        if name in ("now", "utcnow") and isinstance(owner, type):
            if issubclass(owner, datetime.date):
                return "wall clock", f"datetime.{name}() reads the real clock"
        elif module == "time" and name.removesuffix("_ns") in _CLOCKS:
            if frame.f_globals.get("__name__") not in ("logging", "threading", "queue"):
                return "wall clock", f"time.{name}() reads the real clock"
        elif module == os.name and name in ("stat", "fstat", "lstat"):
            caller = self._own_caller(frame)
            names = caller.f_code.co_names if caller else ()
            if any(each.removesuffix("_ns") in _FILE_TIMES for each in names):
                return "wall clock", "a file's times come from the real clock"
        elif module == os.name and name == "times":
            return "wall clock", "os.times() reads the real clock"
        elif module == os.name and name in ("urandom", "getrandom"):
            return "unseeded random", "entropy is taken from the operating system"
        elif owner is GLOBAL_GENERATOR and not (self._run or self._is_seeded or name in _NO_DRAW):
            return "unseeded random", "`random` is used before a run has seeded it"
        elif name == "getpid" and self._is_own(frame):
            return "unseeded random", "os.getpid() differs in every process"
        elif function is id and self._is_own(frame):
            return "address", "id() gives an address"
        elif name == "start_new_thread" and self._is_own(frame):
            return "thread", "a real thread is started"
        return None

    def _own_caller(self, frame: FrameType | None) -> FrameType | None:
        """None if the call was made for dsim itself, or to import a library."""
        while frame is not None and not self._is_own(frame):
            if is_machinery(frame) or frame.f_code.co_filename.startswith("<frozen importlib"):
                return None
            frame = frame.f_back
        return frame

    def _is_watched_library(self, frame: FrameType) -> bool:
        is_near = self._run is not None and self._step > self._until - _STEPS_TRACED_IN_LIBRARIES
        if not is_near or is_importing_library() or self._is_own(frame):
            return False
        if owner_of_code(frame.f_code, frame.f_globals) is not Owner.LIBRARY:
            return False
        self._library_files.add(frame.f_code.co_filename)
        return True

    def _is_own(self, frame: FrameType) -> bool:
        return shows_code_under_test(frame, self._package)

    def _note(self, cause: Cause, what: str, frame: FrameType) -> None:
        key = cause, what, frame.f_code.co_filename, frame.f_lineno
        self._seen.pop(key, None)
        self._seen[key] = self._step
