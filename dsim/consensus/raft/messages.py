"""What Raft sends (figures 2 and 13) and what it saves."""

from dataclasses import dataclass

from dsim.consensus.store import Command, Snapshot


@dataclass(frozen=True, slots=True)
class Entry:
    term: int
    command: Command | None  # None is the no-op with which a leader opens its term.


@dataclass(frozen=True, slots=True)
class RequestVote:
    term: int
    last_index: int
    last_term: int


@dataclass(frozen=True, slots=True)
class VoteReply:
    term: int
    granted: bool


@dataclass(frozen=True, slots=True)
class AppendEntries:
    term: int
    prev_index: int
    prev_term: int
    entries: tuple[Entry, ...]
    commit: int
    round: int  # The latest round of heartbeats that confirms reads.


@dataclass(frozen=True, slots=True)
class AppendReply:
    term: int
    success: bool
    # On success the last index known to match, otherwise the last one that still could.
    index: int
    round: int


@dataclass(frozen=True, slots=True)
class SavedSnapshot:
    """The store as it was after the entry at `index`, whose term is `term`."""

    index: int
    term: int
    state: Snapshot


@dataclass(frozen=True, slots=True)
class InstallSnapshot:
    """It comes in one piece, and is answered with an AppendReply."""

    term: int
    snapshot: SavedSnapshot
    round: int


Message = RequestVote | VoteReply | AppendEntries | AppendReply | InstallSnapshot


@dataclass(frozen=True, slots=True)
class SavedVote:
    term: int
    voted_for: str | None


@dataclass(frozen=True, slots=True)
class SavedEntries:
    """Replaces the log from `index` on."""

    index: int
    entries: tuple[Entry, ...]


Record = SavedVote | SavedEntries | SavedSnapshot
