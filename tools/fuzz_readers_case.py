"""One try of the readers' fuzzer, and what counts as its failure."""

import io
import json
import os
import re
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fuzz_readers_mutations import BAIT

from dsim.cli.main import dispatch

INPUT = "input"
OUTPUT = "output"

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")
_FRAME = re.compile(r'File ".*?(\w+/\w+\.py)", line (\d+)')
_baits_taken: list[str] = []


@dataclass
class Case:
    files: dict[str, bytes]
    commands: list[list[str]]
    # Further commands, for which status 0 would be wrong.
    never_ok: list[list[str]] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    command: list[str]
    status: int | None
    # Empty if all is well. It is the same for failures with one cause.
    failure: str
    errors: str


class _Hang(BaseException):
    pass


def watch_for_baits() -> None:
    """Lasts as long as the process, since an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "import") and Path(str(arguments[0])).name.startswith(BAIT):
            _baits_taken.append(event)

    sys.addaudithook(hook)


def outcomes(case: Case, limit_s: float) -> list[Outcome]:
    with TemporaryDirectory() as folder, chdir(folder):
        files = case.files | {f"{BAIT}.py": b"def run(sim): pass", f"{BAIT}.json": b"{}"}
        for name, data in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(data)
        commands = [command for command in case.commands if command not in case.never_ok]
        names = {Path(name).parts[0] for name in files}
        return [_run(command, case, names, limit_s) for command in commands + case.never_ok]


def _run(command: list[str], case: Case, files: set[str], limit_s: float) -> Outcome:
    out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8", newline=""), io.StringIO()
    _baits_taken.clear()
    try:
        with redirect_stdout(out), redirect_stderr(errors), _watchdog(limit_s):
            status = dispatch(command)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            raise
        failure = f"{command[0]} hangs" if isinstance(error, _Hang) else repr(error)[:80]
        return Outcome(command, None, failure, traceback.format_exc())
    out.seek(0)
    printed = out.read()
    failure = _failure(command, status, printed, errors.getvalue())
    if _baits_taken:
        failure = f"{command[0]} opens a file that its input names"
    elif set(os.listdir()) - files - {OUTPUT}:  # noqa: PTH208
        failure = f"{command[0]} writes a file that nobody asked for"
    elif status == 0 and command in case.never_ok:
        failure = f"{command[0]} gives a wrong ok"
    Path(OUTPUT).unlink(missing_ok=True)
    return Outcome(command, status, failure, errors.getvalue() or printed)


def _failure(command: list[str], status: int, out: str, errors: str) -> str:
    # A footer's frames name no folder, so any that do are from an exception in dsim's own code.
    if frames := _FRAME.findall(out + errors):
        return f"a traceback from {':'.join(frames[-1])}"
    if status not in range(5):
        return f"status {status}"
    if _CONTROL.search(out + errors):
        return f"{command[0]} prints a control character"
    if status == 2 and "\nerror: " not in f"\n{errors}":
        return f"{command[0]} gives no cause"
    if status == 2 and len(errors) > 2000:
        return f"a flood of an error: {re.sub(r'[^a-z ]', '', errors[:60])[:30]}"
    if "--json" in command and out:
        try:
            json.loads(out, parse_constant=int)
        except ValueError:
            return f"{command[0]} prints what is not JSON"
    return ""


@contextmanager
def _watchdog(limit_s: float) -> Iterator[None]:
    """Counts CPU time, so a busy machine raises no alarm. Windows has no such timer."""
    if not hasattr(signal, "setitimer"):
        yield
        return

    def bark(*_: object) -> None:
        raise _Hang

    signal.signal(signal.SIGPROF, bark)
    signal.setitimer(signal.ITIMER_PROF, limit_s, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
