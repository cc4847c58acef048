"""Has programs run under one hash seed, since it decides the order of a set of strings.

Python fixes that seed as it starts, so a process that has another must start one that has it.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from dsim_traces.errors import UsageError

HASH_SEED = "0"

P = ParamSpec("P")
T = TypeVar("T")


class WrongHashSeedError(Exception):
    """The command line starts again when it gets this."""


def is_script(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).endswith(".py")


def has_fixed_hash_seed(source: object) -> bool:
    """A script has, and so has CODE that uses `dsim.program`. A function is in its process."""
    if is_script(source) or getattr(source, "dsim_is_script", False):
        return True
    if not isinstance(source, str) or ":" not in source or ".py::" in source:
        return False
    from dsim.runs.program_users import uses_programs

    return uses_programs(source)


def needs_new_process(source: object) -> bool:
    return bool(sys.flags.hash_randomization) and has_fixed_hash_seed(source)


def hash_seed_in_use() -> str:
    return "another" if sys.flags.hash_randomization else HASH_SEED


@contextmanager
def passing_on_hash_seed(source: object) -> Iterator[None]:
    """A Python that starts meanwhile can run `source`, even if this one cannot."""
    with ExitStack() as stack:
        if needs_new_process(source):
            from unittest.mock import patch

            stack.enter_context(patch.dict(os.environ, PYTHONHASHSEED=HASH_SEED))
        yield


def python_with_hash_seed(code: str) -> tuple[list[str], dict[str, str]]:
    """The words and the environment of a Python that is like this one, and runs `code`."""
    import subprocess

    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]  # noqa: SLF001
    # With these, Python would not read the variable.
    flags = [flag for flag in flags if flag not in ("-I", "-E", "-R")]
    code = f"import sys; sys.path[:] = {list(map(str, sys.path))!a}; {code}"
    return [sys.executable, *flags, "-c", code], {**os.environ, "PYTHONHASHSEED": HASH_SEED}


def run_with_hash_seed(code: str, arguments: list[str]) -> int:
    """What it prints goes to `sys.stdout` and `sys.stderr`, which may be no real files."""
    import subprocess

    words, environment = python_with_hash_seed(code)
    done = subprocess.run(
        [*words, *arguments],
        env={**environment, "PYTHONIOENCODING": "utf-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    sys.stdout.write(done.stdout.decode(errors="replace"))
    sys.stderr.write(done.stderr.decode(errors="replace"))
    return done.returncode


def fixing_hash_seed(*, position: int | None = None) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """For a function whose `scenario` may be a script. It is a keyword, or is at `position`."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        name = f"{function.__module__}:{function.__qualname__}"

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> T:
            __tracebackhide__ = True
            is_placed = position is not None and position < len(arguments)
            source = arguments[position or 0] if is_placed else keywords.get("scenario")
            if needs_new_process(source):
                return _call_in_new_process(name, arguments, keywords)  # type: ignore[no-any-return]
            return function(*arguments, **keywords)

        return call

    return decorate


def _call_in_new_process(*request: object) -> Any:
    import pickle
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory(prefix="dsim-") as folder:
        try:
            Path(folder, "request").write_bytes(pickle.dumps(request))
        except (pickle.PicklingError, AttributeError, TypeError) as cause:
            raise UsageError(f"a script's options and faults must be plain data: {cause}") from None
        status = run_with_hash_seed(f"from {__name__} import serve; serve()", [folder])
        if not Path(folder, "reply").exists():
            raise UsageError(f"the process that ran the script died with status {status}")
        # Our own child wrote this, in a folder that only this user can reach.
        value, refusal = pickle.loads(Path(folder, "reply").read_bytes())
    if refusal is None:
        return value
    kind, words, members = refusal
    error = kind.__new__(kind)  # Not every kind of error can be made from its message.
    error.args = words
    vars(error).update(members)
    raise error


def serve() -> None:
    """The life of the new process."""
    import pickle
    from pathlib import Path
    from pkgutil import resolve_name

    folder = Path(sys.argv[1])
    name, arguments, keywords = pickle.loads((folder / "request").read_bytes())
    reply: tuple[object, object]
    try:
        reply = resolve_name(name)(*arguments, **keywords), None
    except UsageError as error:
        reply = None, (type(error), error.args, vars(error))
    (folder / "reply").write_bytes(pickle.dumps(reply))
