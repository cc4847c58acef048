"""What Paxos sends and what it saves. Slots count from 1, and ballot 0 stands for none."""

from dataclasses import dataclass

from dsim.consensus.store import Command, Snapshot

Value = Command | None  # None is the no-op that fills a gap.


@dataclass(frozen=True, slots=True)
class Proposal:
    slot: int
    ballot: int
    value: Value


@dataclass(frozen=True, slots=True)
class Prepare:
    """Phase 1a. In Multi-Paxos it asks about `slot` and all after it."""

    ballot: int
    slot: int


@dataclass(frozen=True, slots=True)
class Promise:
    """Phase 1b."""

    ballot: int
    slot: int
    accepted: tuple[Proposal, ...]


@dataclass(frozen=True, slots=True)
class Accept:
    """Phase 2a, for a run of slots that starts at `slot`."""

    ballot: int
    slot: int
    values: tuple[Value, ...]
    decided: int  # The sender's decided prefix.


@dataclass(frozen=True, slots=True)
class Accepted:
    """Phase 2b."""

    ballot: int
    slot: int
    count: int


@dataclass(frozen=True, slots=True)
class Nack:
    ballot: int
    slot: int
    promised: int


@dataclass(frozen=True, slots=True)
class Heartbeat:
    ballot: int
    decided: int


@dataclass(frozen=True, slots=True)
class CatchUp:
    """Asks for what was decided from `slot` on."""

    slot: int


@dataclass(frozen=True, slots=True)
class Decided:
    slot: int
    values: tuple[Value, ...]
    more: bool = False  # Whether the sender has later slots that it did not send.


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The store after `slot`. It is both sent and saved."""

    slot: int
    state: Snapshot


Reply = Promise | Accepted | Nack
Message = Prepare | Accept | Reply | Heartbeat | CatchUp | Decided | Checkpoint


@dataclass(frozen=True, slots=True)
class SavedPromise:
    scope: int  # A slot, or 0 for all.
    ballot: int


@dataclass(frozen=True, slots=True)
class SavedDecision:
    slot: int
    value: Value


Record = SavedPromise | Proposal | SavedDecision | Checkpoint
