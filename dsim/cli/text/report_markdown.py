"""The summary of a bundle, for an issue's body.

Text from a trace stands only inside code fences, where Markdown has no markup and GitHub makes no
mentions. The limits below keep the whole under the 65,536 characters that an issue can hold.
"""

import re
from collections import deque
from collections.abc import Callable, Sequence

from dsim.cli.text.explanation import explanation_lines
from dsim.cli.text.terminal import command
from dsim.cli.text.traces import COLUMN_TITLES, footer_lines, header_lines, step_lines
from dsim.report.contents import Report
from dsim.report.copies import Copy
from dsim.runs.loading import BUILT_IN
from dsim_traces import bundle
from dsim_traces.causality import causal_past, with_payloads
from dsim_traces.key_steps import KeySteps, cited_steps
from dsim_traces.reader import TraceReader
from dsim_traces.records import Violation
from dsim_traces.source import ORIGINAL_SUFFIX, Source
from dsim_traces.violations import violation_lines

_MAX_LINE_CHARS = 240
_MAX_HEADER_CHARS = 600
_MAX_COMMAND_CHARS = 1_000
_MAX_EXPLANATION_LINES = 40
_MAX_VIOLATION_LINES = 80
_MAX_STEP_LINES = 5
_STEPS_SHOWN = 24


def summary_of(report: Report) -> str:
    main, privacy = report.main, report.privacy
    if main.header.scenario in BUILT_IN:
        privacy = privacy.without_user_name()

    def block(lines: Sequence[str], language: str = "text", width: int = _MAX_LINE_CHARS) -> str:
        return _fenced([_clipped(line, width, privacy.redact) for line in lines], language)

    violated = bool(main.footer and main.footer.violations)
    versions = [
        f"{label}  {', '.join(f'{tool} {version}' for tool, version in tools.items())}"
        for label, tools in (
            ("recorded with", report.original.header.versions),
            ("reported with", report.versions),
        )
    ]
    why = explanation_lines(report.explanation, brief=True) if report.explanation else []
    parts = [
        *(
            ["### Where it went wrong", block(_shortened(why, _MAX_EXPLANATION_LINES))]
            if why
            else []
        ),
        "### What broke" if violated else "### How it ended",
        block(_shortened(_outcome(main), _MAX_VIOLATION_LINES)),
        "### The run and its faults",
        block(header_lines(main.header), width=_MAX_HEADER_CHARS),
        "\n".join(f"- {note}" for note in [*_sizes(report), *report.notes]),
        "### The last steps that led to it" if violated else "### The last steps",
        block([COLUMN_TITLES, *_last_steps(main)]),
        "### Reproduce",
        block(_commands(report), "sh", _MAX_COMMAND_CHARS),
        "### Versions",
        block(versions),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _outcome(trace: Copy) -> list[str]:
    if trace.footer is None:
        return [f"The trace is cut short after step {trace.steps:,}, and has no verdict."]
    broken = [line for each in trace.footer.violations for line in violation_lines(each)]
    return broken or footer_lines(trace.footer)


def _sizes(report: Report) -> list[str]:
    old, new = report.original, report.shrunk
    if new is None:
        return []
    return [
        f"Shrunk from {old.steps:,} to {new.steps:,} steps, "
        f"and from {len(old.header.faults):,} to {len(new.header.faults):,} faults."
    ]


def _last_steps(trace: Copy) -> list[str]:
    violation = next(iter(trace.footer.violations), None) if trace.footer else None
    if violation and not 1 <= violation.step <= trace.steps:
        violation = None
    with Source(trace.path) as source:
        steps = with_payloads(TraceReader(source, partial=True).steps())
        if violation is None:
            shown = list(deque(steps, maxlen=_STEPS_SHOWN // 2))
        else:
            numbers = _key_numbers(trace, violation)
            shown = [each for each in steps if each[0]["step"] in numbers]
    return [line for each in shown for line in _shortened(step_lines(*each), _MAX_STEP_LINES)]


def _key_numbers(trace: Copy, violation: Violation) -> set[int]:
    """Evidence can lie outside the violation's causal past, as does a write that a read missed."""
    cited, key_steps = set(cited_steps(violation)), KeySteps(violation)
    with Source(trace.path) as source:
        steps = with_payloads(TraceReader(source, partial=True).steps())
        for step, _ in causal_past(steps, violation.step, cited):
            key_steps.add(step)
    return {step["step"] for step in key_steps.chosen(violation, _STEPS_SHOWN)}


def _commands(report: Report) -> list[str]:
    name = f"./{report.name}" if report.name.startswith("-") else report.name

    def replay(trace: Copy, path: str, *flags: str) -> str:
        scenario = trace.header.scenario
        code = [] if scenario in BUILT_IN else ["--scenario", scenario]
        return command("replay", path, *code, *flags)

    commands = [replay(report.main, name, *([] if report.steps_kept is None else ["--rerun"]))]
    if report.shrunk and bundle.ORIGINAL in report.files:
        commands.append(replay(report.original, name + ORIGINAL_SUFFIX))
    return commands


def _shortened(lines: list[str], most: int) -> list[str]:
    """Keeps both ends, since a traceback's last frames matter most."""
    if len(lines) <= most:
        return lines
    end = (most - 1) // 2
    return [*lines[:end], f"    ... {len(lines) - 2 * end:,} more lines", *lines[-end:]]


def _clipped(line: str, width: int, redact: Callable[[str], str]) -> str:
    # Redacted first, or a cut could leave half of a secret that no longer matches.
    start = redact(line)[: width + 1]
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in start)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _fenced(lines: list[str], language: str) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
