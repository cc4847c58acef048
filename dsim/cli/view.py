"""`dsim view`: one self-contained page for a trace or a history."""

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path, PureWindowsPath
from typing import Annotated

import typer

from dsim.cli.flags import (
    CheckerSetOption,
    CodeOption,
    IndependentFlag,
    InitialOption,
    LevelOption,
    ModelOption,
    NilMatchesAnyFlag,
)
from dsim.cli.frame_log_flags import (
    AnyOrderFlag,
    FieldOption,
    IgnoreOption,
    ToleranceOption,
    log_options,
)
from dsim.cli.text.terminal import say, warn
from dsim_traces.errors import UsageError

_RANGE = re.compile(r"([0-9][0-9,]{0,20})?\.\.([0-9][0-9,]{0,20})?")


def view(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="A trace, a history, or the frame logs of one match. - is standard input.",
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--out",
            "-o",
            metavar="PAGE",
            help="The page to write. [default: FILE's name with .html, here]",
        ),
    ] = None,
    steps: Annotated[
        str | None,
        typer.Option(metavar="A..B", help="Steps A to B. [default: those around the violation]"),
    ] = None,
    scenario: CodeOption = None,
    model: ModelOption = None,
    level: LevelOption = None,
    initial: InitialOption = None,
    independent: IndependentFlag = None,
    nil_matches_any: NilMatchesAnyFlag = False,
    pairs: CheckerSetOption = None,
    fields: FieldOption = None,
    ignored: IgnoreOption = None,
    tolerance: ToleranceOption = None,
    any_order: AnyOrderFlag = False,
) -> None:
    """Write a page that shows a trace or a history.

    It opens at the violation and needs no network. Exits 0 whatever the verdict. A small
    failing trace is run again to find its turning step, which for your own code needs --scenario.

    Example: dsim view failures/raft-17.jsonl.gz -o bug.html
    """
    from dsim.cli.verify import checker_settings, initial_value
    from dsim.viewer.netcode import frame_log_page
    from dsim.viewer.page import trace_page
    from dsim.viewer.rereading import rereadable
    from dsim.viewer.turning import Rerunning
    from dsim_traces.frame_log import is_frame_log, peer_names
    from dsim_traces.histories.store import open_store
    from dsim_traces.output import write_whole
    from dsim_traces.overwriting import refuse_to_overwrite
    from dsim_traces.reader import is_trace
    from dsim_verify.catalogue import resolved
    from dsim_verify.linearizability.history_check import Request
    from dsim_verify.netcode.matches import is_one_match
    from dsim_verify.stores import as_tested

    options = log_options(fields, ignored, tolerance, any_order)
    file, *others = files
    if others and not (model in (None, "netcode") and is_one_match(files, options.naming)):
        raise UsageError(
            "view takes one FILE, or several frame logs that each have one peer of a match. "
            "`dsim verify` says if one of these cannot be read"
        )
    window = _window(steps)
    output = output or f"{'page' if file == '-' else _stem(file)}.html"
    if store := open_store(file):
        file = store.history
    refuse_to_overwrite(None if output == "-" else output, [file, *others, model, scenario])
    with redirect_stdout(sys.stderr), rereadable(file) as reopen, reopen() as source:
        settings = checker_settings(pairs, level)
        request = resolved(
            Request(model, initial_value(initial), nil_matches_any, independent, settings=settings)
        )
        if store:
            request, notes = as_tested(store, request)
            for note in notes:
                _note(note)
        if is_trace(source):
            options.refuse(source)
            html = trace_page(
                reopen, request, steps=window, warn=_note, rerunning=Rerunning(scenario)
            )
        elif scenario is not None:
            raise source.error(None, "is not a trace, so --scenario has nothing to run again")
        elif steps is not None:
            raise source.error(None, "is not a trace, so it has no steps for --steps to choose")
        elif model == "netcode" or (model is None and is_frame_log(source, options.naming)):
            names = [PureWindowsPath(each).name for each in [source.name, *others]]
            if len(set(names)) < len(names):
                names = [PureWindowsPath(peer).name for peer in peer_names(files)]
            html = frame_log_page(files if others else source, ", ".join(names), options)
        else:
            from dsim.viewer.history import history_page

            options.refuse(source)
            html = history_page(source, request)
    if output == "-":
        sys.stdout.buffer.write(html.encode())
        return
    write_whole(output, [html.encode()])
    say(f"Wrote {output}. Open it in a browser.")


def _note(text: str) -> None:
    warn(f"note: {text}")


def _stem(file: str) -> str:
    return Path(Path(file).name.removesuffix(".gz")).stem or "page"


def _window(text: str | None) -> tuple[int | None, int | None]:
    if text is None:
        return None, None
    if match := _RANGE.fullmatch(text.strip()):
        first, last = (int(end.replace(",", "")) if end else None for end in match.groups())
        if 0 not in (first, last) and (last is None or (first or 1) <= last):
            return first, last
    raise UsageError(f"--steps takes A..B with 1 <= A <= B, such as 5000..9000, not {text[:80]}")
