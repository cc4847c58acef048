"""Cuts a history into levels, one for each return, and says what is pending at each."""

from collections.abc import Hashable

from dsim_verify.linearizability.calls import NEVER
from dsim_verify.linearizability.moves import OVERWRITE, PARTIAL, READ, Machine, Move

# Optional moves that do the same, in the order of invocation.
Twins = list[Move]


class Timeline:
    """Moves that are pending at the same level have different bits. A kind keeps its bits."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.returns = machine.returns
        # For each level: the pending moves, with the one that returns.
        self.reads: list[tuple[Move, ...]] = []
        self.changes: list[tuple[Move, ...]] = []
        self.optional: list[list[Twins]] = []
        self.twins: dict[Hashable, Twins] = {}
        self.read_bits = 0
        # The bits of moves that are neither reads nor overwrites.
        self.extension_bits = 0
        self.concurrency = 0
        self._next_bit = 1
        self._lay_out()

    def new_bit(self) -> int:
        """Optional moves get theirs when first tried, which keeps the masks short."""
        bit = self._next_bit
        self._next_bit <<= 1
        return bit

    def _lay_out(self) -> None:
        reads: list[Move] = []
        changes: list[Move] = []
        optional: list[Twins] = []
        twins = self.twins
        free: list[list[int]] = [[] for _ in range(PARTIAL + 1)]
        add_reads, add_changes = self.reads.append, self.changes.append
        add_optional = self.optional.append
        arrivals = iter(self.machine.moves)
        arrival = next(arrivals, None)
        for move in self.returns:
            now = move.returned
            while arrival is not None and arrival.invoked < now:
                kind = arrival.kind
                if arrival.returned != NEVER:
                    arrival.bit = free[kind].pop() if free[kind] else self._bit_for(kind)
                    (changes if kind else reads).append(arrival)
                elif arrival.twin in twins:
                    twins[arrival.twin].append(arrival)
                else:
                    twins[arrival.twin] = group = [arrival]
                    optional = [kept for kept in optional if kept[0].until >= now] + [group]
                arrival = next(arrivals, None)
            add_reads(tuple(reads))
            add_changes(tuple(changes))
            add_optional(optional)
            (changes if move.kind else reads).remove(move)
            free[move.kind].append(move.bit)

    def _bit_for(self, kind: int) -> int:
        bit = self.new_bit()
        self.concurrency += 1
        if kind == READ:
            self.read_bits |= bit
        elif kind != OVERWRITE:
            self.extension_bits |= bit
        return bit
