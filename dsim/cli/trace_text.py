"""How the header, the steps and the footer of a trace read."""

from dsim.cli.values import fields_text, value_text
from dsim.cli.violations import violation_lines
from dsim_traces.difference import ABSENT
from dsim_traces.durations import format_duration, format_time
from dsim_traces.records import Footer, Header
from dsim_traces.steps import Effect, Json, Step

COLUMN_TITLES = f"{'step':>9}  {'time':>14}  {'where':<8}  what"

_EFFECT_INDENT = " " * (len(COLUMN_TITLES) - len("what") + 2)
_ENDINGS = {
    "idle": "nothing was left to happen",
    "stopped": "the scenario stopped the run",
    "violation": "a property broke",
    "halted": "the run was cut short from outside",
    "step limit": "the run reached its limit on steps",
    "spin": "time had stopped advancing",
}


def header_lines(header: Header) -> list[str]:
    faults = [fault_text(fault) for fault in header.faults] or ["none"]
    return [
        f"{header.scenario}, seed {header.seed}",
        f"  options  {fields_text(header.options) or 'none'}",
        f"  faults   {faults[0]}",
        *(f"           {fault}" for fault in faults[1:]),
    ]


def fault_text(fault: Json) -> str:
    if not isinstance(fault, dict) or not isinstance(fault.get("kind"), str):
        return value_text(fault)
    times = {key: fault[key] for key in ("at", "for") if type(fault.get(key)) is int}
    words = [fault["kind"], fields_text(fault, without=("kind", *times))]
    if "at" in times:
        words.append(f"at {format_time(times['at'])}")
    if "for" in times:
        words.append(f"for {format_duration(times['for'])}")
    return " ".join(filter(None, words))


def step_lines(step: Step, payload: Json = ABSENT) -> list[str]:
    """`payload` is that of the message which the step names, if it is known."""
    where = step.get("node") or step.get("process") or "-"
    cause = f"  (cause {step['cause']:,})" if step["cause"] else ""
    return [
        f"{step['step']:>9,}  {format_time(step['time']):>14}  {where:<8}  "
        f"{_happening(step, payload)}{cause}",
        *(_EFFECT_INDENT + _effect_text(effect) for effect in step["effects"]),
    ]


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
    return " ".join(words) + ("" if payload is ABSENT else f": {value_text(payload)}")


def _effect_text(effect: Effect) -> str:
    if "event" in effect:
        return f"event {effect['event']} {fields_text(effect, without=('event',))}".rstrip()
    if "send" in effect:
        sender = f" from {effect['node']}" if "node" in effect else ""
        lost = f" (lost: {effect['lost']})" if "lost" in effect else ""
        payload = value_text(effect["payload"])
        return f"send #{effect['send']}{sender} to {effect['to']}{lost}: {payload}"
    return f"raised {effect['raised']}"
