"""How the result of a run reads."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dsim.runs.runner import Result


@contextmanager
def keeping_output_clean(as_json: bool) -> Iterator[None]:
    """With --json, what a scenario prints goes to standard error, also from compiled code."""
    with ExitStack() as stack:
        if as_json:
            sys.stdout.flush()
            with suppress(OSError):  # One of them is closed.
                stack.callback(os.close, real := os.dup(1))
                stack.callback(os.dup2, real, 1)
                os.dup2(2, 1)
            stack.enter_context(redirect_stdout(sys.stderr))
        yield


def result_json(result: "Result") -> dict[str, object]:
    from dsim_traces.violations import violation_json

    return {
        "verdict": result.verdict,
        "hash": result.hash,
        "steps": result.steps,
        "time": result.time,
        "violations": [violation_json(violation) for violation in result.violations],
        "stats": result.stats,
        "checked": result.checked,
        "unchecked": result.unchecked,
        "reached": result.reached,
        "unreached": result.unreached,
        "warnings": result.warnings,
    }


def result_lines(title: str, result: "Result") -> list[str]:
    from dsim_traces.durations import format_time
    from dsim_traces.violations import violation_lines

    rows = [*_stat_rows(result.stats), *_sometimes_rows(result), ("hash", result.hash)]
    lines = [
        f"{title}: {result.steps:,} steps, to t = {format_time(result.time)}",
        *(f"  {name:<10} {text}" for name, text in rows),
    ]
    for violation in result.violations:
        lines += violation_lines(violation)
    if result.verdict == "ok":
        lines.append(f"OK  {', '.join(result.checked) or 'no exception'}")
    elif result.verdict == "unknown":
        lines.append("UNKNOWN")
    if result.verdict != "violated":
        lines += [f"  Not checked: {name} (needs {it})" for name, it in result.unchecked.items()]
    return [*lines, *(f"  {warning}" for warning in result.warnings)]


def _sometimes_rows(result: "Result") -> list[tuple[str, str]]:
    rows = (("reached", result.reached), ("unreached", result.unreached))
    return [(label, ", ".join(names)) for label, names in rows if names]


def _stat_rows(stats: Mapping[str, Any]) -> list[tuple[str, str]]:
    rest = {name: value for name, value in stats.items() if value is not None}
    if not any(rest.get(name) for name in _PHRASES["messages"]):
        rest = {name: value for name, value in rest.items() if name not in _PHRASES["messages"]}
    rows = []
    for label, parts in _PHRASES.items():
        phrases = [
            text.format(rest.pop(name))
            for name, text in parts.items()
            if isinstance(rest.get(name), int | float)
        ]
        if label == "faults" and phrases and isinstance(rest.get("faults_by_kind"), Mapping):
            kinds = ", ".join(f"{n} {kind}" for kind, n in rest.pop("faults_by_kind").items())
            phrases[-1] += f": {kinds}" if kinds else ""
        if phrases:
            rows.append((label, ", ".join(phrases)))
    return rows + [(name, str(value)) for name, value in rest.items()]


_PHRASES = {
    "elections": {
        "elections": "{:,} won",
        "campaigns": "{:,} started",
        "first_leader_ms": "first leader at {:,.1f} ms",
    },
    "commits": {
        "commits": "{:,} answered",
        "unanswered": "{:,} unanswered",
        "commit_p50_ms": "latency p50 {:,.1f} ms",
        "commit_p99_ms": "p99 {:,.1f} ms",
    },
    "frames": {"frames": "{:,} confirmed", "dropped_players": "players dropped: {:,}"},
    "input lag": {"input_lag_p50_ms": "p50 {:,.1f} ms", "input_lag_p99_ms": "p99 {:,.1f} ms"},
    "stalls": {"stalls": "{:,}", "stalled_ms": "{:,.0f} ms in all"},
    "rollbacks": {"rollbacks": "{:,}", "frames_again": "{:,} frames stepped again"},
    "correction": {"correction_p50": "p50 {:,.3f}", "correction_p99": "p99 {:,.3f} world units"},
    "desyncs": {"desyncs": "{:,} noticed", "resyncs": "{:,} resyncs"},
    "spectators": {"frames_watched": "{:,} frames watched"},
    "operations": {
        "operations": "{:,} invoked",
        "answered": "{:,} succeeded",
        "msgs_per_op": "{:,.2f} messages between servers for each",
    },
    "latency": {
        "latency_p50_ms": "p50 {:,.1f} ms",
        "latency_p99_ms": "p99 {:,.1f} ms",
        "latency_max_ms": "max {:,.1f} ms",
    },
    "stable": {
        "stable_p50_ms": "in every read after p50 {:,.1f} ms",
        "stable_p99_ms": "p99 {:,.1f} ms",
        "stable_max_ms": "max {:,.1f} ms",
    },
    "messages": {
        "messages": "{:,} sent",
        "messages_lost": "{:,} lost",
        "bytes_sent": "{:,} bytes",
    },
    "faults": {"faults": "{:,} planned", "faults_hit": "{:,} had an effect"},
}
