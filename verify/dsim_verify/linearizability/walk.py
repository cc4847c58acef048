"""The search for an order of a history's operations, one return after another.

A *move* is an operation as the search sees it (moves.py), and a *rank* is a place in the sequence
of invocations and returns. At *level* N, the first N returns have been explained. A move is
*optional* if it timed out, since it may never have happened. Take a register that starts at 0:

    rank          1   2   3   4   5   6
    A: write 1    |-----------|
    B: write 2        |---|
    C: read 2                     |---|

Level 0: B returns, so it must have taken effect. The walk places it, and the state is 2.
Level 1: A returns. The walk tries the likeliest thing and places it now, so the state is 1. It
    leaves the position before that on the agenda.
Level 2: C returns and needs 2, which no pending write gives. This is a dead end.
Level 1 again, from the agenda: A was invoked before B was placed, so it may have taken effect just
    before B, where nothing saw it. The walk *hides* it there, and the state is 2 again.
Level 2: C reads 2. Every return is explained, and the order is A, B, C.

Had C read 0, the agenda would have run empty, which proves that there is no order. Three rules
keep the agenda short without losing an order.

A move is placed only when a return forces it (Lowe, Testing for Linearizability, 2017), and a
read as soon as the state suits it. Neither loses an order: the one can always wait, and the other
changes nothing.

Overwrites cut any order into segments, and a segment means the same wherever it stands. So a
whole segment whose moves are all still pending can slide forward to just before the latest
overwrite. The walk therefore never guesses which writes went by unnoticed. When a return forces
one, its segment is either placed now, or *hidden* before the latest overwrite, if all its moves
were invoked by then. A TOTAL move can be hidden on its own.

A position is dropped if another at the same level and state has placed at least its reads, used
no more overwrites or optional moves, and can hide as much.
"""

from collections.abc import Collection, Container, Hashable, Iterable
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter
from typing import Any, Final

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, State
from dsim_verify.linearizability.moves import ASK, OVERWRITE, READ, TOTAL, UNSEEN, Move
from dsim_verify.linearizability.timeline import Timeline

# The moves placed so far, newest first, as (earlier, move, state, rank, hidden): the trail before
# this move, the state after it, and the rank just before which it takes effect. Reads are left
# out. The state is ASK where no read may go.
Trail = tuple[Any, Move, State, int, bool] | None
# One is built for nearly every unit of work, and a NamedTuple slows the search measurably. So it
# is a plain tuple, which is only ever read by unpacking it into these names.
Position = tuple[
    int,  # level: how many returns are explained
    State,  # state: what the moves placed so far have left
    int,  # done: a mask of the pending moves that are placed already
    int,  # since: the rank of the latest overwrite, before which moves can be hidden
    State,  # resume: the state to go back to after a hidden segment, or _VISIBLE outside one
    int,  # cost: how many optional moves are used
    Trail,  # trail: how the walk got here
]

_VISIBLE: Final = object()
# What is left to do with a position on the agenda.
_FOLLOW, _RECORD, _BRANCH, _BRANCH_OPTIONAL = range(4)
_WORK_PER_REPORT = 500
_by_return = attrgetter("returned")


class Walk:
    """Best first: using an optional move costs as much as going back a few levels.

    With `anchor`, the walk starts just after that move, and those concurrent with it may be left
    out. Optional moves with a fixed outcome can be used many times unless `counted` has their
    twin. Both only add orders, so a walk that finds none still refutes the history.
    """

    def __init__(
        self,
        timeline: Timeline,
        budget: Budget,
        *,
        anchor: tuple[int, Move] | None = None,
        end: int = NEVER,
        counted: Container[Hashable] | None = None,
    ) -> None:
        # The first level that no position has passed.
        self.reached = -1
        # The last return that a position was dropped for in advance.
        self.foreseen = 0
        self.trail: Trail = None
        self.work = 0
        self._timeline = timeline
        self._step = timeline.machine.step
        self._dependants = timeline.machine.dependants
        self._budget = budget
        self._end = min(end, len(timeline.returns))
        self._counted = counted
        self._penalty = 2 * timeline.concurrency
        self._agenda: list[tuple[int, int, int, Position]] = []
        self._newest_first = count(0, -1)
        self._seen: dict[Hashable, list[tuple[int, int]]] = {}
        self._excused_before = -1
        level, state, done = 0, timeline.machine.initial, 0
        if anchor is not None:
            level, move = anchor
            state, done = move.needs if move.kind == READ else move.gives, move.bit
            self._excused_before = move.returned
        self._push(_FOLLOW, (level, state, done, -1, _VISIBLE, 0, None))

    def run(self, patience: int) -> bool | None:
        """Whether there is an order. None after `patience` units of work with no new level."""
        agenda = self._agenda
        reached, give_up, reported = self.reached, self.work + patience, self.work
        while agenda:
            _, _, stage, position = heappop(agenda)
            self.work += 1
            if stage == _FOLLOW:
                if self._follow(position):
                    return True
            elif stage != _RECORD or self._is_new(position):
                self._branch(position, stage == _BRANCH_OPTIONAL)
            if self.reached > reached:
                reached, give_up = self.reached, self.work + patience
            if self.work >= give_up or self.work - reported >= _WORK_PER_REPORT:
                self._budget.spend(self.work - reported)
                reported = self.work
                if self.work >= give_up:
                    return None
        return False

    def _push(self, stage: int, position: Position) -> None:
        level, _, _, _, _, cost, _ = position
        if stage == _BRANCH_OPTIONAL:
            cost += 1
        priority = cost * self._penalty - level
        heappush(self._agenda, (priority, next(self._newest_first), stage, position))

    def _follow(self, position: Position) -> bool:
        """Takes the likeliest move for as long as there is one, and leaves the rest for later.

        Most of a history passes through this loop once, so it is written out flat.
        """
        level, state, done, since, resume, cost, trail = position
        timeline, end, dependants = self._timeline, self._end, self._dependants
        returns, reads, changes = timeline.returns, timeline.reads, timeline.changes
        pause = level + _WORK_PER_REPORT
        while True:
            if level >= end:
                self.trail = trail
                return True
            move = returns[level]
            # Only a move that was invoked before the rank `cutoff` can take effect here.
            if resume is _VISIBLE:
                if done & move.bit:
                    done ^= move.bit
                    level += 1
                    continue
                if move.kind == READ and move.needs == state:
                    level += 1
                    continue
                cutoff = move.returned
            else:
                cutoff = since
            for read in reads[level]:
                if read.invoked < cutoff and (
                    read.needs == state
                    or (read.needs is ASK and not done & read.bit and self._accepts(state, read))
                ):
                    done |= read.bit
            if resume is _VISIBLE and done & move.bit:
                continue
            position = (level, state, done, since, resume, cost, trail)
            self.work += 1
            if level > self.reached:
                self.reached = level
                if level > pause:
                    self._push(_FOLLOW, position)
                    return False
                self._push(_RECORD, position)
            elif self._is_new(position):
                self._push(_BRANCH, position)
            else:
                return False
            if state in dependants and self._is_needed(state, done, move, cutoff):
                return False
            if resume is not _VISIBLE:
                if not done & move.bit:
                    return False
                state, resume = resume, _VISIBLE
                continue
            chosen: Move | None = move
            if move.kind != OVERWRITE and move.needs != state:
                chosen = None
                for other in changes[level] if move.needs is not ASK else ():
                    if (
                        other.gives == move.needs
                        and not done & other.bit
                        and (other.kind == OVERWRITE or other.needs == state)
                        and (chosen is None or other.returned < chosen.returned)
                    ):
                        chosen = other
            if chosen is None:
                return False
            if chosen.kind == OVERWRITE:
                since = cutoff
            state = chosen.gives
            done |= chosen.bit
            trail = (trail, chosen, state, cutoff, False)

    def _branch(self, position: Position, optional: bool) -> None:
        """Puts every next position on the agenda: those that use an optional move, or the rest."""
        level, state, done, since, resume, cost, trail = position
        move = self._timeline.returns[level]
        now, needs, hidden = move.returned, move.needs, resume is not _VISIBLE
        cutoff = since if hidden else now
        groups = self._timeline.optional[level]
        pending = [other for other in self._timeline.changes[level] if not done & other.bit]
        choices = (
            self._optional(groups, done, since, now) if optional else self._one_each(pending, since)
        )
        cost += optional
        self.work += len(choices) // 2
        # Each with whether it serves the return at once.
        found: list[tuple[bool, Position]] = []
        if not optional:
            if groups:
                self._push(_BRANCH_OPTIONAL, position)
            if hidden:
                if done & move.bit and not self._is_needed(state, done, move, since):
                    found.append((True, (level, resume, done, since, _VISIBLE, cost, trail)))
            elif move.invoked < self._excused_before:
                found.append((True, (level, state, done | move.bit, since, resume, cost, trail)))
            elif move.kind == TOTAL and move.invoked < since:
                link: Trail = (trail, move, ASK, since, True)
                found.append((False, (level, state, done | move.bit, since, resume, cost, link)))

        opens = not hidden and since != now
        leads_on = {other.needs for other in pending if other.kind != OVERWRITE}
        leads_on.update(group[0].needs for group in groups if group[0].kind != OVERWRITE)
        for other in choices:
            if other.invoked > cutoff:
                continue
            placed = done | other.bit if self._is_counted(other) else done
            if other.kind != OVERWRITE:
                for after in self._outcomes(state, other):
                    if after is UNSEEN and other is not move and other.needs is ASK:
                        continue
                    if not self._is_needed(state, placed, move, cutoff):
                        link = (trail, other, after, cutoff, hidden)
                        following: Position = (level, after, placed, since, resume, cost, link)
                        found.append((other is move or after == needs, following))
                continue
            after = other.gives
            direct = other is move or after == needs
            if not opens or not (
                direct
                or (
                    move.kind != OVERWRITE
                    and (needs is ASK or ASK in leads_on or after in leads_on)
                )
            ):
                continue
            if other.invoked < since and move.invoked < since:
                link = (trail, other, after, since, True)
                found.append((direct, (level, after, placed, since, state, cost, link)))
            if not self._is_needed(state, placed, move, now):
                link = (trail, other, after, now, False)
                found.append((direct, (level, after, placed, now, resume, cost, link)))
        for wanted in False, True:
            for direct, following in found:
                if direct is wanted:
                    self._push(_FOLLOW, following)

    def _one_each(self, pending: list[Move], since: int) -> Collection[Move]:
        """Of twins that have the same rights, the first to return can stand in for the others."""
        excused = self._excused_before
        pending.sort(key=_by_return, reverse=True)
        return {(m.twin, m.invoked < since, m.invoked < excused): m for m in pending}.values()

    def _optional(self, groups: list[list[Move]], done: int, since: int, now: int) -> list[Move]:
        """Of each group, the first unused move that could be hidden, and the first other one."""
        choices = []
        for group in groups:
            if group[0].until < now:
                continue
            after = -1
            for move in group:
                if move.invoked > now:
                    break
                if move.invoked > after and not done & move.bit:
                    move.bit = move.bit or self._timeline.new_bit()
                    choices.append(move)
                    if move.invoked > since or move.kind == OVERWRITE or group[-1].invoked < since:
                        break
                    after = since
        # An overwrite can serve in more places, so it is tried last.
        return sorted(choices, key=lambda move: move.kind != OVERWRITE)

    def _is_counted(self, move: Move) -> bool:
        counted = self._counted
        return (
            counted is None or move.returned != NEVER or move.gives is ASK or move.twin in counted
        )

    def _outcomes(self, state: State, move: Move) -> Iterable[State]:
        if move.needs is ASK:
            return self._step(state, move.call)
        return (move.gives,) if move.needs == state else ()

    def _accepts(self, state: State, read: Move) -> bool:
        return any(True for _ in self._step(state, read.call))

    def _is_needed(self, state: State, done: int, returning: Move, cutoff: int) -> bool:
        """Whether `state` can never come back, although a move has yet to see it."""
        now = returning.returned
        for move in self._dependants.get(state, ()):
            if (
                move.returned >= now
                and (move.invoked > cutoff or not done & move.bit)
                and move.invoked > self._excused_before
            ):
                self.foreseen = max(self.foreseen, move.returned)
                return True
        return False

    def _is_new(self, position: Position) -> bool:
        level, state, done, since, resume, _, _ = position
        timeline = self._timeline
        opened = since == timeline.returns[level].returned
        key = (level, state, done & timeline.extension_bits, resume, opened)
        spent = done ^ timeline.read_bits
        rivals = self._seen.get(key)
        if rivals is None:
            self._seen[key] = [(since, spent)]
            return True
        self.work += len(rivals) // 32
        for rival_since, rival_spent in rivals:
            if rival_since >= since and rival_spent | spent == spent:
                return False
        rivals.append((since, spent))
        return True
