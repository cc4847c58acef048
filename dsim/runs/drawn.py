"""The options that a seed draws, as `fuzz` and `run --drawn` use them."""

from collections.abc import Mapping

from dsim.kernel.scenario import Scenario
from dsim.kernel.simulation import FaultPlan
from dsim.kernel.streams import Stream


def drawn_options(
    scenario: Scenario, seed: int, fixed: Mapping[str, object], faults: FaultPlan = "swarm"
) -> dict[str, object]:
    """Every option's value. Each has a stream of its own, so fixing one moves no other draw.

    Functions draw last, in the order of the parameters, and see all that was chosen before.
    """
    free = [each for each in scenario.parameters.values() if each.name not in fixed]
    draws = {each.name: each.option.draw for each in free}
    if faults == "adversary":
        draws |= {each.name: each.for_adversary.draw for each in free if each.for_adversary}
    chosen = dict(fixed)
    for parameter in free:
        if not callable(values := draws[parameter.name]) and values:
            chosen[parameter.name] = Stream(seed, f"option {parameter.name}").choice(values)
    options = scenario.resolve(chosen)
    for parameter in free:
        if callable(draw := draws[parameter.name]):
            value = draw(Stream(seed, f"option {parameter.name}"), options)
            options[parameter.name] = parameter.accept(value)
    return options
