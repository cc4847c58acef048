"""`dsim.verify`: the checkers' result, which cannot know the viewer, made able to show itself."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dsim.runs.display import Displayable
from dsim_verify import files, verification
from dsim_verify.linearizability.history_check import Request

if TYPE_CHECKING:
    from dsim_verify import Model
    from dsim_verify.user_checkers import EventChecker, HistoryChecker


class Verification(verification.Verification, Displayable):
    pass


@dataclass(frozen=True, slots=True)
class CheckedFile:
    path: str
    request: Request
    # The file's size and time of change, as they were before it was read.
    stamp: tuple[int, int] | None


def verify(
    path: str | os.PathLike[str],
    model: "str | Model | type[EventChecker] | type[HistoryChecker] | None" = None,
    *,
    level: str | None = None,
) -> Verification:
    """Checks a trace, a client history or a log, as `dsim verify` does. Raises UsageError."""
    path, settings = os.fspath(path), {} if level is None else {"level": level}
    request = Request(model, settings=settings)  # type: ignore[arg-type]
    origin = CheckedFile(path, request, stamp_of(path))
    result = Verification(**vars(files.verify_file(path, request)))
    object.__setattr__(result, "_origin", origin)
    return result


def stamp_of(path: str) -> tuple[int, int] | None:
    """None for what cannot be read twice, such as a pipe."""
    try:
        file = Path(path)
        status = file.stat()
        return (status.st_size, status.st_mtime_ns) if file.is_file() or file.is_dir() else None
    except (OSError, ValueError):
        return None
