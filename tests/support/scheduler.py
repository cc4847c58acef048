"""A small scheduler that uses the run's picks as one for threads would, and a race under it."""

import dsim

LABEL = "tasks main"


def interleave(sim, tasks):
    """Runs generators, one turn a step. By default a task keeps its turn until it ends."""
    picker, rng = sim.choices.picker(LABEL), sim.rng(LABEL)
    strategy = {}

    def draw_strategy():
        strategy["rate"] = rng.uniform(0.3, 0.9)

    draw_strategy()
    sim.choices.on_branch(draw_strategy)
    ready, turns, current = dict(enumerate(tasks)), [0] * len(tasks), 0
    while ready:
        yield sim.timeout(1)
        place = f"{current}:{turns[current]}"
        default = current if current in ready else min(ready)
        if picker.script is not None:
            current = picker.script.get(place, default)
            current = current if current in ready else default
        else:
            current = rng.choice(sorted(ready)) if rng.chance(strategy["rate"]) else default
        if current != default:
            picker.note(place, current)
        turns[current] += 1
        sim.emit("turn", task=current)
        if next(ready[current], "ended") == "ended":
            del ready[current]


def _counting(sim, *, atomic, padding=4):
    count = [0]

    def add():
        yield from range(padding)
        seen = count[0]
        if not atomic:
            yield
        count[0] = seen + 1
        yield from range(padding)

    def main():
        yield from interleave(sim, [add() for _ in range(3)])
        assert count[0] == 3

    sim.process(main())


@dsim.scenario
def lost_update(sim):
    _counting(sim, atomic=False)


@dsim.scenario
def lost_update_moved(sim):
    """The same bug, at other places than a script of `lost_update` names."""
    _counting(sim, atomic=False, padding=7)


@dsim.scenario
def atomic_update(sim):
    _counting(sim, atomic=True)
