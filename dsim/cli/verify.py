"""`dsim verify`: checks traces, client histories and plain logs offline."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.flags import (
    CheckerSetOption,
    IndependentFlag,
    InitialOption,
    JsonFlag,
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
from dsim.cli.text.terminal import BAD_USAGE, EXIT_STATUS, command, say, say_json, warn
from dsim_traces.errors import InputError, UsageError

if TYPE_CHECKING:
    from dsim_verify.verification import Verification

_WORST_FIRST = (BAD_USAGE, EXIT_STATUS["violated"], EXIT_STATUS["unknown"], EXIT_STATUS["ok"])


def verify(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Traces, client histories, Jepsen's folders or plain logs. - is standard input.",
        ),
    ],
    model: ModelOption = None,
    level: LevelOption = None,
    initial: InitialOption = None,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="SECONDS", help="Answer unknown after this long on one file."),
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Answer unknown past this. [default: 4GB, or half the machine's]"
        ),
    ] = None,
    order: Annotated[
        bool, typer.Option("--order", help="Show an order of the operations that works.")
    ] = False,
    counterexample: Annotated[
        str | None,
        typer.Option(metavar="OUT", help="Save the operations that show a violation."),
    ] = None,
    independent: IndependentFlag = None,
    nil_matches_any: NilMatchesAnyFlag = False,
    settings: CheckerSetOption = None,
    fields: FieldOption = None,
    ignored: IgnoreOption = None,
    tolerance: ToleranceOption = None,
    any_order: AnyOrderFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Check traces, client histories and logs offline.

    Each file is checked by itself, but logs that each have one peer of a game, or one node of a
    cluster, are checked together.

    Example: dsim verify history.edn --model cas-register
    """
    from dsim_verify.catalogue import resolved
    from dsim_verify.files import verify_cluster, verify_file, verify_match
    from dsim_verify.linearizability.history_check import Request
    from dsim_verify.linearizability.limits import Limits, parse_memory, parse_timeout
    from dsim_verify.netcode.matches import LogOptions, is_one_match
    from dsim_verify.node_logs import is_one_cluster

    options = log_options(fields, ignored, tolerance, any_order)
    timeout_s = None if timeout is None else parse_timeout(timeout)
    memory_bytes = None if memory is None else parse_memory(memory)
    whole = (counterexample, timeout, memory) != (None, None, None)
    request = Request(
        model,
        initial_value(initial),
        nil_matches_any,
        independent,
        order,
        whole,
        settings=checker_settings(settings, level),
    )
    if counterexample is not None:
        if len(files) > 1:
            raise UsageError("--counterexample takes one FILE at a time")
        from dsim_traces.histories.store import open_store
        from dsim_traces.overwriting import refuse_to_overwrite

        store = open_store(files[0])
        refuse_to_overwrite(counterexample, [store.history if store else files[0], model])
    # What a user's model prints must not get into the JSON.
    with redirect_stdout(sys.stderr):
        request = resolved(request)
    statuses = []
    is_match = model in (None, "netcode") and is_one_match(files, options.naming)
    is_cluster = (
        not is_match
        and model in (None, "raft", "paxos", "consensus")
        and options == LogOptions()
        and is_one_cluster(files)
    )
    together = is_match or is_cluster
    for group in [files] if together else [[file] for file in files]:
        file = ", ".join(group)
        # JSON has one object a file, so files that were checked together each get the same.
        names = [{"file": each, **({"match": group} if together else {})} for each in group]
        try:
            with _progress(file) as progress, redirect_stdout(sys.stderr):
                limits = Limits(timeout_s, memory_bytes, progress)
                if is_match:
                    result = verify_match(group, request, limits, options)
                elif is_cluster:
                    result = verify_cluster(group, request, limits)
                else:
                    result = verify_file(file, request, limits, options)
        except UsageError as error:
            message = str(error) if isinstance(error, InputError) else f"{file}: {error}"
            warn(f"error: {message}")
            if as_json:
                nothing: dict[str, object] = {"verdict": None, "violations": [], "check_s": 0.0}
                for name in names:
                    say_json({**name, **nothing, "error": message})
            statuses.append(BAD_USAGE)
            continue
        if as_json:
            for name in names:
                say_json({**_members(file, result), **name})
        else:
            say(*_lines(file, result))
        # A match's warning may already name the one file that it is about.
        named = tuple(f"{each}: " for each in group if is_match)
        for warning in result.findings.warnings:
            warn(
                f"warning: {warning}"
                if warning.startswith(named)
                else f"warning: {file}: {warning}"
            )
        if counterexample is not None and result.history and result.history.counterexample:
            from dsim_traces.histories.writing import write_history

            write_history(
                result.history.counterexample, counterexample, real_time=result.has_real_time
            )
            (warn if as_json else say)(f"  Saved the counterexample as {counterexample}")
        statuses.append(EXIT_STATUS[result.findings.verdict])
    raise typer.Exit(min(statuses, key=_WORST_FIRST.index))


def initial_value(text: str | None) -> object:
    import json

    from dsim_verify.linearizability.spec import DEFAULT

    if text is None:
        return DEFAULT
    try:
        return None if text == "nil" else json.loads(text)
    except (ValueError, RecursionError):
        raise UsageError(
            f"""--initial takes JSON, such as 0, '"text"' or '{{"x": 0}}', not {text[:80]}"""
        ) from None


def checker_settings(pairs: list[str] | None, level: str | None) -> dict[str, object]:
    import json

    settings: dict[str, object] = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {pair[:80]}")
        try:
            settings[name] = json.loads(text)
        except (ValueError, RecursionError):
            settings[name] = text
    return settings if level is None else settings | {"level": level}


@contextmanager
def _progress(file: str) -> Iterator[Callable[[str], None] | None]:
    """One line that is rewritten in place, on a terminal only."""
    width = 0

    def show(text: str) -> None:
        nonlocal width
        line = f"{ascii(file[-30:])[1:-1]}: {text}" if text else ""
        sys.stderr.write(f"\r{line:<{width}}\r")
        sys.stderr.flush()
        width = len(line)

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if width:
            show("")


def _members(file: str, result: "Verification") -> dict[str, object]:
    from dsim_traces.violations import violation_json

    findings = result.findings
    return {
        "file": file,
        "verdict": findings.verdict,
        "violations": [violation_json(violation) for violation in findings.violations],
        "check_s": round(result.check_s, 6),
        "models": result.models,
        "checked": findings.checked,
        "unchecked": dict(findings.unchecked),
        "undecided": findings.undecided,
        "unexercised": dict(findings.unexercised),
        "warnings": findings.warnings,
        **(result.history.members() if result.history else {}),
    }


def _lines(file: str, result: "Verification") -> list[str]:
    from dsim.cli.text.verification import verification_lines

    findings, header, lines = result.findings, result.header, verification_lines(file, result)
    if header and findings.violations:
        code = (
            ["--scenario", header.scenario]
            if header.scenario.endswith(".py") or ":" in header.scenario
            else []
        )
        trace = "TRACE" if file == "-" else f"./{file}" if file.startswith("-") else file
        recorded = any(violation.recorded for violation in findings.violations)
        lines.append(
            f"  {'Confirm' if recorded else 'Reproduce'}:  {command('replay', trace, *code)}"
        )
    return lines
