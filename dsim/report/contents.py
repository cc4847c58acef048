"""Decides what goes into a bundle, and writes it."""

import json
import platform
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from dsim.report.copies import Copy, copy_trace
from dsim.report.packing import keep_start, packed_size, write_zip
from dsim.report.privacy import Privacy
from dsim.runs.loading import BUILT_IN, load_scenario
from dsim.runs.replay import recipe_of
from dsim.runs.runner import run_settled
from dsim.search.explain.explanation import Explanation, explain
from dsim.search.shrink import DEFAULT_BUDGET, NoViolationError, shrink
from dsim.version import VERSION
from dsim.viewer.page import trace_page
from dsim_traces import bundle
from dsim_traces.errors import InputError, UsageError
from dsim_traces.overwriting import refuse_to_overwrite
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source

# "Attaching files" in GitHub's docs gives 25MB, taken here in its smaller sense.
MAX_ATTACHMENT_BYTES = 25_000_000
# For the summary, the curve, the manifest, the zip's directory, and what deflate holds back.
_RESERVED_BYTES = 400_000
# Explaining gets this share of the shrinker's budget.
_EXPLAINING_SHARE = 0.5


@dataclass
class Report:
    name: str
    privacy: Privacy
    original: Copy
    shrunk: Copy | None = None
    # Of the shrunk trace.
    explanation: Explanation | None = None
    # Of the machine that made the report. A trace's header has those that recorded it.
    versions: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    # For the bundle's reader. They go into Markdown as they are, so they hold no user's text.
    notes: list[str] = field(default_factory=list)
    # For the sender alone.
    warnings: list[str] = field(default_factory=list)
    # How many steps are in the bundle, if not even one whole trace fits.
    steps_kept: int | None = None
    summary: str = ""
    size_bytes: int = 0

    @property
    def main(self) -> Copy:
        return self.shrunk or self.original


def make_report(
    trace: str,
    out: str,
    *,
    scenario: str | None,
    include_scenario: bool,
    summarize: Callable[[Report], str],
    step_budget: int | None = None,
) -> Report:
    if out.lower().endswith(".gz"):
        raise UsageError(f"a bundle is a zip, so {out} would mislead. End its name in .zip")
    if include_scenario and scenario is None:
        raise UsageError("--include-scenario needs --scenario path/to/file.py:function")
    function = load_scenario(scenario).function if scenario else None
    refuse_to_overwrite(out, [trace, scenario])
    privacy = Privacy.of_this_user()
    try:
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            with Source(trace) as source:
                reader = TraceReader(source, partial=True)
                original = copy_trace(reader, folder / bundle.ORIGINAL, privacy)
            report = Report(privacy.redact(Path(out).name), privacy, original, versions=_versions())
            if reason := _shrink(report, reader, scenario, folder, step_budget or DEFAULT_BUDGET):
                report.notes.append(f"Not shrunk: {reason}.")
            # From the most useful to the least. `dsim view` can make the page again.
            report.files[report.main.path.name] = report.main.path
            if function and include_scenario:
                _add_scenario(report, function)
            report.files[bundle.ORIGINAL] = original.path
            if report.shrunk:
                _explain(report, scenario, folder, step_budget or DEFAULT_BUDGET)
            _add_page(report, folder / bundle.PAGE)
            _fit(report)
            _add_curve(report, folder / bundle.EXPLANATION)
            _note_privacy(report)
            report.summary = summarize(report)
            _write(report, folder, out)
    except OSError as error:
        raise UsageError(f"the bundle cannot be put together: {error.strerror or error}") from None
    return report


def _versions() -> dict[str, str]:
    return {
        "dsim": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _shrink(
    report: Report, reader: TraceReader, scenario: str | None, folder: Path, budget: int
) -> str | None:
    """Returns why the trace was not shrunk, if it was not."""
    footer = reader.footer
    if footer is None:
        return "the trace is cut short, as when its run is killed"
    if not footer.violations:
        return "the trace has no violation"
    if scenario is None and reader.header.scenario not in BUILT_IN:
        return "that needs the scenario's code, and `--scenario` was not given"
    try:
        recipe = recipe_of(reader.header, scenario)
        shrunk = shrink(
            recipe,
            expected=footer.violations[0].property,
            budget=budget,
            recorded_steps=footer.run_steps,
        )
        if shrunk.stop == "interrupted":
            raise KeyboardInterrupt
        result = run_settled(shrunk.recipe, folder / "run.jsonl", wanted_hash=shrunk.result.hash)
    except NoViolationError:
        return "the violation no longer reproduces on the sender's code"
    except UsageError as error:
        report.warnings.append(f"the trace cannot be run again: {error}")
        return "the sender's code cannot run this trace"
    if result.hash != shrunk.result.hash:
        return "the scenario is not deterministic, and gave other steps when run again"
    if shrunk.original_result.hash != footer.run_hash:
        report.notes.append(
            "The sender's code gives other steps than the original has. Its run was the one shrunk."
        )
    with Source(folder / "run.jsonl") as source:
        report.shrunk = copy_trace(TraceReader(source), folder / bundle.SHRUNK, report.privacy)
    return None


def _explain(report: Report, scenario: str | None, folder: Path, budget: int) -> None:
    """From the run as it was recorded, since the copy's options may be redacted."""
    try:
        with Source(folder / "run.jsonl") as source:
            report.explanation = explain(source, scenario, int(_EXPLAINING_SHARE * budget))
    except UsageError as error:
        report.warnings.append(f"the trace cannot be explained: {error}")


def _add_curve(report: Report, path: Path) -> None:
    if report.explanation:
        path.write_bytes(json.dumps(report.explanation.curve()).encode() + b"\n")
        report.files[bundle.EXPLANATION] = path


def _add_scenario(report: Report, function: Callable[..., object]) -> None:
    """`cluster(...)` and the like make the function in dsim, and give it their caller's module."""
    home = sys.modules.get(getattr(function, "func", function).__module__)
    path = Path(getattr(function, "dsim_file", None) or getattr(home, "__file__", None) or "")
    if not path.is_file():
        raise UsageError("--include-scenario cannot find the file that defines the scenario")
    report.files[bundle.SCENARIO_FOLDER + report.privacy.redact(path.name)] = path
    report.notes.append("The scenario's file is in `scenario/`. Read it before you run it.")
    report.warnings += [
        f"{path.name} holds {kind}, and goes in as it is. Check before you send the bundle"
        for kind in sorted(report.privacy.found_in(path.read_text("utf-8", "replace")))
    ]


def _add_page(report: Report, path: Path) -> None:
    curve = report.explanation.curve() if report.explanation else None
    try:
        html = trace_page(report.main.path, curve=curve)
    except UsageError as error:
        cause = error.cause if isinstance(error, InputError) else error
        report.warnings.append(f"the page cannot be made: {cause}")
        report.notes.append("The page is left out, since it could not be made.")
    else:
        path.write_bytes(html.encode())
        report.files[bundle.PAGE] = path


def _fit(report: Report) -> None:
    room = MAX_ATTACHMENT_BYTES - _RESERVED_BYTES
    limit = f"GitHub's limit of {MAX_ATTACHMENT_BYTES / 1e6:g} MB"
    for name, path in list(report.files.items()):
        if (size := packed_size(path, room)) <= room:
            room -= size
        elif path == report.main.path:
            # Cut on a copy, since the summary is about the end of the whole trace.
            report.files[name] = Path(shutil.copy(path, path.with_name("start.jsonl")))
            report.steps_kept = keep_start(report.files[name], room)
            report.notes.append(
                f"Only the first {report.steps_kept:,} steps fit {limit}. "
                "`--rerun` runs the whole from its seed, options and faults."
            )
            room = 0
        else:
            del report.files[name]
            what = {bundle.ORIGINAL: "original trace", bundle.PAGE: "page"}.get(name, "scenario")
            report.notes.append(f"The {what} is left out, to keep within {limit}.")


def _note_privacy(report: Report) -> None:
    copies = [each for each in (report.shrunk, report.original) if each]
    if any(copy.options_redacted for copy in copies):
        report.notes.append(
            "Private text in the options is redacted. A replay differs if the steps depend on it."
        )
    exposed = {
        kind: f"{place} of {copy.path.name}"
        for copy in reversed(copies)
        if copy.path.name in report.files
        for kind, place in copy.exposed.items()
    }
    report.warnings += [
        f"the bundle holds {kind}, first in {place}. It cannot be removed without breaking the "
        "replay. Check before you send the bundle"
        for kind, place in exposed.items()
    ]


def _write(report: Report, folder: Path, out: str) -> None:
    report.files = {bundle.SUMMARY: folder / bundle.SUMMARY, **report.files}
    manifest = {
        "format": bundle.FORMAT,
        "version": bundle.FORMAT_VERSION,
        "files": list(report.files),
        "versions": report.versions,
        "notes": report.notes,
    }
    report.files = {bundle.MANIFEST: folder / bundle.MANIFEST, **report.files}
    (folder / bundle.MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
    (folder / bundle.SUMMARY).write_bytes(report.summary.encode())
    report.size_bytes = write_zip(out, report.files.items())
