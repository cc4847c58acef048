"""dsim list"""

import textwrap

from dsim.cli.flags import JsonFlag
from dsim.cli.scenario_flags import describe
from dsim.cli.text.terminal import say, say_json, warn


def listing(as_json: JsonFlag = False) -> None:
    """List the scenarios, their options and bugs, and the models.

    Example: dsim list
    """
    from dsim.runs.loading import SCENARIOS
    from dsim_traces.histories.formats import FORMATS
    from dsim_verify.catalogue import SUITES

    warnings: list[str] = []
    scenarios = {name: SCENARIOS.load(name) for name in SCENARIOS.built_in}
    scenarios.update(SCENARIOS.plug_ins(warnings))
    suites = {name: SUITES.load(name) for name in SUITES.built_in}
    suites.update(SUITES.plug_ins(warnings))
    formats = [name for name, _ in FORMATS.plug_ins(warnings)]
    warn(*(f"warning: {warning}" for warning in warnings))
    if as_json:
        described = {
            title: {
                "options": {name: each.default for name, each in scenario.parameters.items()},
                "bugs": scenario.parameters["bug"].option.choices
                if "bug" in scenario.parameters
                else (),
            }
            for title, scenario in scenarios.items()
        }
        say_json({"scenarios": described, "models": list(suites)})
        return
    listed: dict[tuple[tuple[str, str], ...], str] = {}
    say("Scenarios")
    for title, scenario in scenarios.items():
        say("", f"{title}  {scenario.summary}")
        parameters = dict(scenario.parameters)
        has_bugs = "bug" in parameters and parameters["bug"].option.choices
        bugs = ", ".join(map(str, parameters.pop("bug").option.choices)) if has_bugs else ""
        options = tuple(map(describe, parameters.values()))
        if not bugs or listed.setdefault(options, title) == title:
            for usage, text in options:
                _row(usage, text)
        else:
            say(f"  The options of {listed[options]}, and")
        if bugs:
            _row("--bug NAME", bugs)
    say("", "Models, for dsim verify --model", "")
    for name, suite in suites.items():
        _row(name, suite.description)
    _row("FILE.py:NAME", "Your own dsim.Model, for a history, or your own checker")
    if formats:
        say("", f"Installed history formats: {', '.join(formats)}")


def _row(name: str, text: str) -> None:
    start = f"  {name:<24} "
    indent = " " * len(start)
    say(*textwrap.wrap(start + text, 100, subsequent_indent=indent, break_on_hyphens=False))
