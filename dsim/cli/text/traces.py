"""How the header, the steps and the footer of a trace read."""

import shlex

from dsim.cli.text.payloads import payload_text
from dsim.cli.text.system_events import system_event_lines
from dsim.cli.text.values import fields_text, value_text
from dsim_traces.difference import ABSENT
from dsim_traces.durations import format_duration, format_time
from dsim_traces.errors import UsageError
from dsim_traces.plans.checking import check_struck
from dsim_traces.plans.text import describe
from dsim_traces.printable import without_colours
from dsim_traces.records import Footer, Header
from dsim_traces.steps import Effect, Json, Step
from dsim_traces.violations import violation_lines

COLUMN_TITLES = f"{'step':>9}  {'time':>14}  {'where':<8}  what"

_EFFECT_INDENT = " " * (len(COLUMN_TITLES) - len("what") + 2)
_MAX_FAULTS_SHOWN = 12
_MAX_OPTION_CHARS = 60
_ENDINGS = {
    "idle": "nothing was left to happen",
    "stopped": "the scenario stopped the run",
    "violation": "a property broke",
    "halted": "the run was cut short from outside",
    "step limit": "the run reached its limit on steps",
    "spin": "time had stopped advancing",
}


def header_lines(header: Header) -> list[str]:
    faults = [describe(fault) for fault in header.faults[:_MAX_FAULTS_SHOWN]] or ["none"]
    if (more := len(header.faults) - _MAX_FAULTS_SHOWN) > 0:
        faults.append(f"... and {more:,} more. --json has the plan, and --kind fault what struck")
    branches = "".join(f", then {it.seed} after step {it.after:,}" for it in header.branches)
    return [
        f"{header.scenario}, seed {header.seed}{branches}",
        *(_script_lines(header) or [f"  options  {_options_text(header) or 'none'}"]),
        f"  faults   {faults[0]}",
        *(f"           {fault}" for fault in faults[1:]),
    ]


def fault_text(fault: Json) -> str:
    """A step's fault. The reader does not vouch for its shape."""
    try:
        check_struck(fault)
    except UsageError:
        return value_text(fault)
    return describe(fault)


def _script_lines(header: Header) -> list[str]:
    """A script's options, as they would be typed. Its patience is in --json."""
    if "hash seed" not in header.versions or "args" not in header.options:
        return []
    if "maelstrom" in header.options:  # It has more options than these.
        return []

    def words(name: str) -> str:
        value = header.options.get(name) or []
        is_plain = isinstance(value, list | tuple) and all(str(it).isprintable() for it in value)
        return shlex.join(map(str, value)) if is_plain else value_text(value)

    fresh = [f"  fresh    {words('fresh')}"] if words("fresh") else []
    return [f"  args     {words('args') or 'none'}", *fresh]


def _options_text(header: Header) -> str:
    from dsim.runs.loading import BUILT_IN, load_scenario

    # A header does not say which numbers are durations, and only dsim's own code may be asked.
    parameters = load_scenario(header.scenario).parameters if header.scenario in BUILT_IN else {}

    def text(name: str, value: Json) -> str:
        is_duration = name in parameters and parameters[name].kind == "duration"
        if is_duration and type(value) is int and value >= 0:
            return format_duration(value)
        whole = "none" if value is None else value_text(value)
        if len(whole) > _MAX_OPTION_CHARS:  # Such as the content of a file.
            return f"{whole[:_MAX_OPTION_CHARS]}... (--json has all)"
        return whole

    return ", ".join(f"{name}={text(name, value)}" for name, value in header.options.items())


def step_lines(step: Step, payload: Json = ABSENT) -> list[str]:
    """`payload` is that of the message which the step names, if it is known."""
    where = step.get("node") or step.get("process") or "-"
    cause = f"  (cause {step['cause']:,})" if step["cause"] else ""
    return [
        f"{step['step']:>9,}  {format_time(step['time']):>14}  {where:<8}  "
        f"{_happening(step, payload)}{cause}",
        *(_EFFECT_INDENT + line for effect in step["effects"] for line in _effect_lines(effect)),
    ]


def note_line(note: Json) -> str:
    text = without_colours(str(note["note"]))
    if note["level"] in ("stdout", "stderr"):
        return f"{_EFFECT_INDENT}{note['level']}: {text}"
    return f"{_EFFECT_INDENT}log {note['level']} {note['logger']}: {text}"


def footer_lines(footer: Footer) -> list[str]:
    return [
        f"Ended at step {footer.steps:,}: {_ENDINGS[footer.ending]}.",
        f"Hash: {footer.hash}",
        f"Recorded verdict: {footer.verdict}",
        *(line for violation in footer.violations for line in violation_lines(violation)),
    ]


def _happening(step: Step, payload: Json) -> str:
    words = [step["kind"]]
    if "message" in step:
        words.append(f"#{step['message']}")
    if "from" in step:
        words.append(f"from {step['from']}")
    if "name" in step:
        words.append(step["name"])
    if "process" in step and "node" in step:
        words.append(step["process"])
    if "fault" in step:
        words.append(fault_text(step["fault"]))
    if "reason" in step:
        words.append(f"({step['reason']})")
    return " ".join(words) + ("" if payload is ABSENT else f": {payload_text(payload)}")


def _effect_lines(effect: Effect) -> list[str]:
    return system_event_lines(effect) or [_effect_text(effect)]


def _effect_text(effect: Effect) -> str:
    if "event" in effect:
        return f"event {effect['event']} {fields_text(effect, without=('event',))}".rstrip()
    if "send" in effect:
        sender = f" from {effect['node']}" if "node" in effect else ""
        lost = f" (lost: {effect['lost']})" if "lost" in effect else ""
        twice = " (duplicated)" if "copies" in effect else ""
        payload = payload_text(effect["payload"])
        return f"send #{effect['send']}{sender} to {effect['to']}{lost}{twice}: {payload}"
    return f"raised {effect['raised']}"
