"""Works with orders that explain a history."""

from collections.abc import Iterable, Sequence

from dsim_traces.operations import Operation
from dsim_verify.linearizability.calls import Call, State
from dsim_verify.linearizability.spec import Spec


def merged(orders: Iterable[Sequence[Call]]) -> list[Operation]:
    """One order from those of independent parts.

    Each call is placed at the latest invocation so far in its part. That moment is within the
    call, so sorting by it keeps real time, and a stable sort keeps each part's order.
    """
    placed = []
    for order in orders:
        moment = -1
        for call in order:
            moment = max(moment, call.invoked)
            placed.append((moment, call.operation))
    placed.sort(key=lambda pair: pair[0])
    return list(dict.fromkeys(operation for _, operation in placed))


def states_along(
    spec: Spec, order: Sequence[Call], start: tuple[State] | tuple[()] = ()
) -> list[State] | None:
    """The state before each call and after the last, or None if the model refuses the order."""
    state = start[0] if start else spec.initial
    states = [state]
    for call in order:
        after = list(spec.step(state, call))
        if len(after) != 1:
            return _states_with_choices(spec, order, states) if after else None
        states.append(state := after[0])
    return states


def _states_with_choices(
    spec: Spec, order: Sequence[Call], known: list[State]
) -> list[State] | None:
    layers: list[dict[State, State]] = [{known[-1]: None}]
    for call in order[len(known) - 1 :]:
        layers.append({after: state for state in layers[-1] for after in spec.step(state, call)})
        if not layers[-1]:
            return None
    backwards = [next(iter(layers[-1]))]
    for layer in reversed(layers[1:]):
        backwards.append(layer[backwards[-1]])
    return known[:-1] + backwards[::-1]


def first_place(order: Sequence[Call], call: Call) -> int:
    """The earliest index at which real time lets `call` be put into `order`."""
    index = len(order)
    while index and order[index - 1].returned > call.invoked:
        index -= 1
    return index
