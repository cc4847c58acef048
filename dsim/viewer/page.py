"""The page for a trace. web/types.js describes the data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict

from dsim.viewer.curve import stored_curve
from dsim.viewer.document import page
from dsim.viewer.folders import without_folders, without_home
from dsim.viewer.history import trace_history
from dsim.viewer.netcode import scene_before
from dsim.viewer.rereading import Readable, rereadable
from dsim.viewer.roles import roles_data
from dsim.viewer.turning import Rerunning, advice
from dsim.viewer.window import read_window
from dsim_traces.errors import InputError, UsageError
from dsim_traces.reader import TraceReader
from dsim_traces.records import Footer, Header, Violation
from dsim_traces.source import Source
from dsim_verify.findings import Findings
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.trace_check import verify_trace
from dsim_verify.verification import Verification

WINDOW_STEPS = 120_000
MAX_WINDOW_STEPS = 500_000
# The History tab orders all of a trace's operations, which takes memory for each.
MAX_HISTORY_STEPS = 1_000_000


def trace_page(
    trace: Readable,
    request: Request | None = None,
    *,
    steps: tuple[int | None, int | None] = (None, None),
    warn: Callable[[str], None] = lambda note: None,
    curve: Mapping[str, object] | None = None,
    rerunning: Rerunning | None = None,
) -> str:
    """Checks the trace as `dsim verify` does, and shows `steps`, or those around the violation.

    `warn` is told what the page leaves out. `curve` is an explanation's, by default a bundle's own.
    Without either, `rerunning` may work one out. Nothing else runs any scenario.
    """
    with rereadable(trace) as reopen:
        with reopen() as source:
            reader = _WholeSteps(source, partial=True)
            verification = verify_trace(reader, request or Request(), Limits())
            for _ in reader.bodies() if reader.footer is None else ():
                pass
            notes = []
            try:
                curve = curve or stored_curve(source, reader.digest.hex(), reader.steps_read)
            except InputError as error:
                notes.append(f"The chance of the violation is left out: {error.cause}.")
        findings, total = verification.findings, reader.steps_read
        focus = findings.violations[0].step if findings.violations else 0
        first, last = _bounds(steps, focus, total)
        with reopen() as source:
            window = read_window(TraceReader(source, partial=True), first, last, min(focus, last))
        is_long = total > MAX_HISTORY_STEPS
        extras = (
            {} if is_long else _extras(reopen, request or Request(), verification, window.first)
        )
        # `dsim explain` takes only a violation that the run itself found.
        if not curve and findings.violations and reader.footer and reader.footer.violations:
            extras = {**extras, "unexplained": advice(reader.header)}
            broken = findings.violations[0].property
            try:
                curve = rerunning.curve(reopen, reader.header, total, broken) if rerunning else None
            except UsageError as error:
                warn(f"The turning step is left out: {error}.")
    if is_long:
        notes.append(f"Past {MAX_HISTORY_STEPS:,} steps, a trace has no History tab.")
    if reader.cut_short:
        notes.append(f"This trace is cut short after step {total:,}. Its steps to there are whole.")
    if (window.first, window.last) != (1, total):
        notes.append(
            f"Showing steps {window.first:,} to {window.last:,} of {total:,}. "
            "Choose others with dsim view --steps A..B."
        )
    for note in notes:
        warn(note)
    info = {
        **header_data(reader.header),
        **findings_data(findings),
        "total": total,
        "hash": reader.digest.hex(),
        "stats": reader.footer.stats if reader.footer else {},
        "notes": notes,
        "extras": {**extras, "likelihood": curve} if curve else extras,
    }
    title = f"{info['scenario']}, seed {reader.header.seed}: {findings.verdict}"
    data = {"info": info, "prelude": window.prelude, "packed": window.packed}
    return page(title, data, "viewer/web/shell/trace.js")


def header_data(header: Header) -> dict[str, object]:
    """The members of a RunInfo that are known before the run starts."""
    return {
        "scenario": without_folders(header.scenario),
        # A seed may have more digits than JavaScript's numbers.
        "seed": str(header.seed),
        "options": {
            name: without_folders(value) if isinstance(value, str) else value
            for name, value in header.options.items()
        },
        "ownUnits": header.own_units,
        "models": [check.model for check in header.checks],
        **roles_data(header),
    }


def findings_data(findings: Findings) -> dict[str, object]:
    """The members of a RunInfo that checking gives."""
    return {
        "verdict": findings.verdict,
        "violations": [_violation_data(violation) for violation in findings.violations],
        "checked": findings.checked,
        "warnings": (*findings.reasons, *findings.warnings),
    }


def _extras(
    reopen: Callable[[], Source], request: Request, verification: Verification, first: int
) -> Mapping[str, object]:
    """What other views need from Python, by the view's id. They find it in `run.info.extras`."""
    with reopen() as source:
        reader = TraceReader(source, partial=True)
        history = trace_history(reader, request, verification.findings)
    with reopen() as source:
        return {
            "history": history,
            "netcode": scene_before(TraceReader(source, partial=True), first),
        }


def _violation_data(violation: Violation) -> dict[str, object]:
    return {
        **asdict(violation),
        "message": without_home(violation.message),
        "traceback": violation.traceback and without_home(violation.traceback),
    }


def _bounds(steps: tuple[int | None, int | None], focus: int, total: int) -> tuple[int, int]:
    first, last = steps
    if first is None:
        # What led to a violation matters more than what came after it.
        last = min(total, last or max(focus + WINDOW_STEPS // 10, WINDOW_STEPS))
        return max(1, last - WINDOW_STEPS + 1), last
    if first > total:
        raise UsageError(f"--steps starts at {first:,}, and the trace has {total:,} steps")
    last = min(total, last or first + WINDOW_STEPS - 1)
    if last - first >= MAX_WINDOW_STEPS:
        raise UsageError(f"--steps takes at most {MAX_WINDOW_STEPS:,} steps")
    return first, last


class _WholeSteps(TraceReader):
    """Ends a trace that is cut short as a halted run, so that it is checked but never `ok`."""

    def bodies(self) -> Iterator[bytes]:
        yield from super().bodies()
        if self.footer is None:
            self.footer = Footer(self.steps_read, self.digest.hex(), "halted", "unknown", (), {})
