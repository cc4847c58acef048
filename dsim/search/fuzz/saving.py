"""Names the traces of failures, and puts them beside what is there."""

import os
import re
from itertools import count
from pathlib import Path

from dsim_traces.errors import InputError

_MAX_STEM = 80


def check_folder(folder: Path) -> Path:
    """Refuses now what would fail after a long search. The folder is made when it is needed."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(str(folder), None, f"cannot hold traces: {nearest.name} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(str(folder), None, "cannot be written: Permission denied")
    return folder


def save_trace(folder: Path, scenario: str, seed: int, trace: bytes) -> Path:
    """Writes NAME-SEED.jsonl.gz, or NAME-SEED.2.jsonl.gz and so on if another trace is there."""
    words = re.findall(r"[A-Za-z0-9_]+", scenario.removesuffix(".py").replace(".py:", ":"))
    stem = f"{'-'.join(words)[:_MAX_STEM] or 'scenario'}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{stem}{f'.{n}' if n > 1 else ''}.jsonl.gz" for n in count(1))
    return next(path for path in paths if _holds(path, trace))


def _holds(path: Path, trace: bytes) -> bool:
    """Writes the trace if the name is free. Creating it exclusively keeps two searches apart."""
    try:
        file = path.open("xb")
    except FileExistsError:
        return path.is_file() and path.stat().st_size == len(trace) and path.read_bytes() == trace
    try:
        with file:
            file.write(trace)
    except BaseException:
        path.unlink()
        raise
    return True
