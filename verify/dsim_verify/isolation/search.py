"""Searches for an order of the writes that leaves no cycle.

It keeps a topological order of the graph. If in that order each key's consecutive writers have all
the edges of "a before b" pointing forward, then so has every pair of its writers, and the order is
a witness. So only a pair that the order gets wrong needs a decision, which adds the pair's edges
and repairs the order.

A decision that closes a cycle is a conflict: the decisions on that cycle cannot all stand. As in a
SAT solver, the search learns that set, cut at the first unique implication point, and jumps back to
where it forces the opposite choice. What is learned follows from the graph alone, and no set is
learned twice, so the search ends, and a conflict among no decisions proves that no order exists.
Taking edges away leaves a topological order valid, so a jump back loses no repair.
"""

from itertools import pairwise

from dsim_verify.isolation.dependencies import Graph
from dsim_verify.isolation.graphs import places_of
from dsim_verify.isolation.write_orders import Contest
from dsim_verify.linearizability.budget import Budget

# In this contest, this writer comes before that one.
Choice = tuple[int, int, int]
_BATCH = 2048


def _opposite(choice: Choice) -> Choice:
    return choice[0], choice[2], choice[1]


class Search:
    def __init__(
        self, graph: Graph, order: list[int], contests: list[Contest], budget: Budget
    ) -> None:
        self._graph, self._order, self._contests = graph, list(order), contests
        self._place = places_of(order, len(graph))
        self._budget, self._work = budget, 0
        # For each node, the edges into it that choices added.
        self._added: dict[int, list[tuple[int, Choice]]] = {}
        # The choices in force, oldest first, each with its depth and the choices that forced it.
        self._made: dict[Choice, tuple[int, list[Choice]]] = {}
        self._depth = 0
        self._learned: dict[Choice, list[list[Choice]]] = {}
        self._unchecked = dict.fromkeys(reversed(range(len(contests))))
        self._contests_at: dict[int, list[int]] = {}
        for index, contest in enumerate(contests):
            for txn in contest.writers:
                for node in (txn, txn + contest.offset):
                    self._contests_at.setdefault(node, []).append(index)
                for reader in contest.readers.get(txn, ()):
                    self._contests_at.setdefault(reader + contest.offset, []).append(index)

    def run(self) -> list[int] | None:
        """The nodes in an order that is a witness, or None if there is none."""
        while self._unchecked:
            index, _ = self._unchecked.popitem()
            contest, place = self._contests[index], self._place
            self._spend(len(contest.writers))
            for a, b in pairwise(sorted(contest.writers, key=place.__getitem__)):
                if self._fits(contest, a, b):
                    continue
                self._unchecked[index] = None
                if not self._fits(contest, b, a) and not self._decide((index, a, b)):
                    return None
        return self._order

    def _fits(self, contest: Contest, first: int, second: int) -> bool:
        place = self._place
        return all(place[source] < place[target] for source, target in contest.edges(first, second))

    def _decide(self, choice: Choice) -> bool:
        self._depth += 1
        conflict = self._make(choice, [])
        while conflict is not None:
            if not any(self._made[each][0] for each in conflict):
                return False
            culprit, others = self._learn(conflict)
            self._jump_back(max((self._made[each][0] for each in others), default=0))
            conflict = self._make(_opposite(culprit), others)
        return True

    def _make(self, first: Choice, because: list[Choice]) -> list[Choice] | None:
        """Makes the choice and all that it forces. Gives those in conflict, if any are."""
        made, queue = self._made, [(first, because)]
        for choice, reasons in queue:
            if choice in made:
                continue
            if _opposite(choice) in made:
                return [_opposite(choice), *reasons]
            made[choice] = (self._depth, reasons)
            for source, target in self._contests[choice[0]].edges(choice[1], choice[2]):
                if (cycle := self._put_before(source, target)) is not None:
                    return [choice, *cycle]
                self._added.setdefault(target, []).append((source, choice))
            for forbidden in self._learned.get(choice, ()):
                self._spend(len(forbidden))
                missing = [each for each in forbidden if each not in made]
                if not missing:
                    return forbidden
                if len(missing) == 1:
                    queue.append((_opposite(missing[0]), [c for c in forbidden if c in made]))
        return None

    def _learn(self, conflict: list[Choice]) -> tuple[Choice, list[Choice]]:
        made = self._made
        depth = max(made[choice][0] for choice in conflict)
        blamed = dict.fromkeys(choice for choice in conflict if made[choice][0])
        for choice in reversed(made):
            if choice in blamed:
                self._spend(len(blamed))
                del blamed[choice]
                if all(made[other][0] < depth for other in blamed):
                    break
                blamed.update(dict.fromkeys(c for c in made[choice][1] if made[c][0]))
        forbidden = [choice, *blamed]
        for member in forbidden:
            self._learned.setdefault(member, []).append(forbidden)
        return choice, list(blamed)

    def _jump_back(self, depth: int) -> None:
        made, self._depth = self._made, depth
        while made and made[next(reversed(made))][0] > depth:
            choice, _ = made.popitem()
            for _, target in self._contests[choice[0]].edges(choice[1], choice[2]):
                edges = self._added.get(target)
                while edges and edges[-1][1] == choice:
                    edges.pop()

    def _put_before(self, source: int, target: int) -> list[Choice] | None:
        """Repairs the order for a new edge, or gives the choices on the cycle that it closes.

        All that lies between the two and leads to the source moves in front of the target.
        """
        place, order = self._place, self._order
        low, high = place[target], place[source]
        if high < low:
            return None
        reached: dict[int, tuple[int, Choice | None]] = {source: (source, None)}
        queue = [source]
        for node in queue:
            for before in self._graph[node]:
                if place[before] >= low and before not in reached:
                    reached[before] = (node, None)
                    queue.append(before)
            for before, choice in self._added.get(node, ()):
                if place[before] >= low and before not in reached:
                    reached[before] = (node, choice)
                    queue.append(before)
            if target in reached:
                self._spend(4 * len(queue))
                cycle, node = [], target
                while node != source:
                    node, label = reached[node]
                    cycle += [label] if label else []
                return cycle
        self._spend(4 * len(queue) + (high - low) // 8)
        queue.sort(key=place.__getitem__)
        moved = queue + [node for node in order[low : high + 1] if node not in reached]
        order[low : high + 1] = moved
        for index, node in enumerate(moved, low):
            place[node] = index
        for node in queue:
            for index in self._contests_at.get(node, ()):
                self._unchecked[index] = None
        return None

    def _spend(self, work: int) -> None:
        self._work += work + 4
        if self._work > _BATCH:
            work, self._work = self._work, 0
            self._budget.spend(work)
