"""Checks the frame logs of one match: one file with every peer, or a file for each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from dsim_traces.errors import InputError, UsageError
from dsim_traces.frame_log import Reading, is_frame_log, peer_names, read_frames
from dsim_traces.frame_names import Naming
from dsim_traces.source import Source
from dsim_traces.steps import Event
from dsim_verify.file_groups import have_one_node_each
from dsim_verify.suite import Suite

# Every `verify` imports this file, and the checkers are slow to import.
if TYPE_CHECKING:
    from dsim_verify.netcode.log_comparison import Comparison

# The events that mean nothing until they are compared with another peer's.
_ONE_SIDED = ("frame", "sync", "moved", "predicted")


@dataclass(frozen=True, slots=True)
class LogOptions:
    """What the user said of how to read and compare frame logs."""

    naming: Naming = field(default_factory=Naming)
    tolerance: float | None = None
    any_order: bool = False

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise UsageError(f"--tolerance takes a number from 0 up, not {self.tolerance}")

    def comparison(self) -> "Comparison":
        from dsim_verify.netcode.log_comparison import Comparison

        return Comparison(self.tolerance, self.naming.ignored, self.any_order)

    def suite(self) -> Suite:
        from dsim_verify.netcode.suite import SUITE, checkers

        return replace(SUITE, build=partial(checkers, comparison=self.comparison()))

    def refuse(self, source: Source) -> None:
        """For a file that is no frame log."""
        if self != LogOptions():
            flags = "--field, --ignore, --tolerance and --any-order"
            raise source.error(None, f"no frames were found, and {flags} are for a game's logs")


class MatchLogs:
    """The events of some files, one file after another. A position is a line of its own file."""

    def __init__(self, files: Sequence[str] | Source, options: LogOptions) -> None:
        self._files = files
        self._naming = options.naming
        self.has_several = not isinstance(files, Source)
        # The file that the latest event came from.
        self.name = ""
        self.warnings: list[str] = []

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError(self.name, line, cause)

    def events(self) -> Iterator[Event]:
        if isinstance(self._files, Source):
            self.name = self._files.name
            yield from read_frames(self._files, Reading(self._naming, warnings=self.warnings))
            return
        for file, peer in zip(self._files, peer_names(list(self._files)), strict=True):
            reading = Reading(self._naming, peer)
            with Source(file) as source:
                self.name = source.name
                yield from read_frames(source, reading)
            self.warnings += [f"{file}: {warning}" for warning in reading.warnings]


def is_one_match(files: Sequence[str], naming: Naming) -> bool:
    """Whether every file is the frame log of just one peer, and each of another."""
    names = peer_names(list(files))

    def peers_in(position: int, source: Source) -> Iterator[str | None]:
        if is_frame_log(source, naming):
            events = read_frames(source, Reading(naming, names[position], 1))
            yield from (event.node for event in events if event.name in _ONE_SIDED)

    return have_one_node_each(files, peers_in)
