"""dsim list"""

import textwrap

from dsim.cli.flags import JsonFlag
from dsim.cli.scenario_flags import describe
from dsim.cli.text.terminal import say, say_json


def listing(as_json: JsonFlag = False) -> None:
    """List the scenarios, their options and bugs, and the models.

    Example: dsim list
    """
    from dsim.runs.loading import BUILT_IN, load_scenario
    from dsim_verify.catalogue import MODELS

    scenarios = [load_scenario(name) for name in BUILT_IN]
    if as_json:
        described = {
            scenario.name: {
                "options": {name: each.default for name, each in scenario.parameters.items()},
                "bugs": scenario.parameters["bug"].option.choices,
            }
            for scenario in scenarios
        }
        say_json({"scenarios": described, "models": list(MODELS)})
        return
    listed: dict[tuple[tuple[str, str], ...], str] = {}
    say("Scenarios")
    for scenario in scenarios:
        say("", f"{scenario.name}  {scenario.summary}")
        parameters = dict(scenario.parameters)
        bugs = ", ".join(map(str, parameters.pop("bug").option.choices))
        options = tuple(map(describe, parameters.values()))
        if listed.setdefault(options, scenario.name) == scenario.name:
            for usage, text in options:
                _row(usage, text)
        else:
            say(f"  The options of {listed[options]}, and")
        _row("--bug NAME", bugs)
    say("", "Models, for dsim verify --model", "")
    for name, description in MODELS.items():
        _row(name, description)
    _row("FILE.py:NAME", "Your own dsim.Model, for a history")


def _row(name: str, text: str) -> None:
    start = f"  {name:<24} "
    indent = " " * len(start)
    say(*textwrap.wrap(start + text, 100, subsequent_indent=indent, break_on_hyphens=False))
