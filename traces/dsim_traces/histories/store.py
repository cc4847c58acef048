"""Finds the history in a folder that Jepsen or Maelstrom saved, and what it says of the test."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dsim_traces.errors import InputError
from dsim_traces.histories.edn import EdnError, parse_edn
from dsim_traces.histories.text import decoded
from dsim_traces.source import Source
from dsim_traces.steps import Json

# The most exact first.
_HISTORIES = [
    name + suffix
    for name in ("history.edn", "history.jsonl", "history.json", "history.txt", "jepsen.log")
    for suffix in ("", ".gz")
]
_OPTIONS = ("name", "workload", "consistency-models", "total-amount", "negative-balances?")
_RUN = re.compile(r"\d{8}T\d{6}")
_PEEK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Store:
    history: str
    # Members of the test's map, by Jepsen's names for them.
    options: dict[str, Json]
    # What the test's own checkers found, or nothing if they never ran.
    results: dict[str, Json]
    warnings: tuple[str, ...]


def open_store(path: str) -> Store | None:
    """None unless `path` is a folder. It may be one run, or a folder above it that has `latest`."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for some bad names)
        return None
    try:
        history = _history_in(Path(path))
    except OSError as error:
        raise InputError(path, None, f"cannot be read: {error.strerror}") from None
    warnings: list[str] = []
    run = history.parent
    log = _start_of(run / "jepsen.log", warnings).partition("Running test:")[2]
    test = _map_in(run / "test.edn", _start_of(run / "test.edn", warnings), warnings)
    options = _logged_options(log) | {name: test[name] for name in _OPTIONS if name in test}
    if _RUN.match((real := run.resolve()).name):
        options.setdefault("name", real.parent.name)
    results = _map_in(run / "results.edn", _start_of(run / "results.edn", warnings), warnings)
    return Store(str(history), options, results, tuple(warnings))


def _history_in(folder: Path) -> Path:
    runs = sorted(each for each in folder.iterdir() if _RUN.match(each.name) and each.is_dir())
    for run in (folder, folder / "latest", *runs[-1:]):
        for name in _HISTORIES:
            if (run / name).is_file():
                return run / name
    raise InputError(
        str(folder),
        None,
        "is a folder with no history.edn, history.txt or jepsen.log, and no latest run. "
        "Name a file, or the folder of one run, such as store/latest",
    )


def _start_of(path: Path, warnings: list[str]) -> str:
    if not path.is_file():
        return ""
    try:
        with Source(path) as source:
            return decoded(source.peek(_PEEK_BYTES))
    except InputError as error:
        warnings.append(f"{path.name} is ignored: {error}")
        return ""


def _map_in(path: Path, text: str, warnings: list[str]) -> dict[str, Json]:
    if not text.strip():
        return {}
    with suppress(EdnError):
        if isinstance(found := parse_edn(text)[0], dict):
            return found
    warnings.append(f"{path.name} is ignored: it is not one EDN map of at most 1 MiB")
    return {}


def _logged_options(log: str) -> dict[str, Json]:
    """The log prints the test with objects that are not EDN, but indents its own members by one."""
    printed = re.split(r"\n(?=\S)", log.strip(), maxsplit=1)[0]
    options = {}
    for name in _OPTIONS:
        if found := re.search(rf"^[{{ ]:{re.escape(name)}\s", printed, re.MULTILINE):
            with suppress(EdnError):
                options[name] = parse_edn(printed, found.end())[0]
    return options
