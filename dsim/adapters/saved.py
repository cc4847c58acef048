"""The traces that a test's failures leave for its next run."""

import re
from hashlib import sha256
from pathlib import Path

import orjson

from dsim.search.fuzz.target import Target

_MAX_STEM = 60
_ORIGINAL = ".original.jsonl.gz"


class Saved:
    """Files are named WORDS-TEST-SETTINGS-RUN.jsonl.gz, where the last three are digests.

    No two tests share a name, even where case is ignored, so xdist workers need no lock.
    """

    def __init__(self, folder: Path, test_id: str, target: Target) -> None:
        words = "-".join(re.findall(r"[A-Za-z0-9_]+", test_id.partition("::")[2]))
        self._folder = folder
        self._of_test = f"{words[:_MAX_STEM] or 'test'}-{_digest(test_id)[:12]}-"
        self._of_settings = f"{self._of_test}{_digest(_settings(target))[:4]}-"

    def current(self) -> list[Path]:
        """The shrunk ones first, since they are quicker to try and to read."""
        return sorted(self._starting(self._of_settings), key=is_original)

    def outdated(self) -> list[Path]:
        """Those found under options or faults that the test no longer asks for."""
        return sorted(set(self._starting(self._of_test)) - set(self.current()))

    def path_for(self, run_hash: str) -> Path:
        return self._folder / f"{self._of_settings}{run_hash[:6]}.jsonl.gz"

    def original_of(self, trace: Path) -> Path:
        """Where the run is kept that `trace` was shrunk from."""
        return trace.with_name(trace.name.removesuffix(".jsonl.gz") + _ORIGINAL)

    def _starting(self, prefix: str) -> list[Path]:
        return sorted(self._folder.glob(f"{prefix}*.jsonl.gz"))


def is_original(trace: Path) -> bool:
    return trace.name.endswith(_ORIGINAL)


def _settings(target: Target) -> str:
    options = {
        name: [target.fixed[name]] if name in target.fixed else [each.default, each.option.draw]
        for name, each in target.scenario.parameters.items()
    }

    def plain(value: object) -> str:  # Most reprs hold an address.
        return repr(value) if isinstance(value, range) else type(value).__name__

    try:
        return orjson.dumps([options, target.faults, target.max_steps], plain).decode()
    except TypeError:
        return ""


def _digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()
