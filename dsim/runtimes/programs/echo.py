"""Passes what programs print on to the terminal, once, even if the run has to be made again."""

import sys

# Past this, output is shown as it comes, at the risk of being shown again by the next attempt.
MAX_HELD_CHARS = 16 << 20
_CHARS_PER_LINE = 100  # What a held line costs, apart from its text.


class Echo:
    """A run shows its programs' output only if one of these is in the engine's slots."""

    def __init__(self, *, is_first: bool = True, may_repeat: bool = False) -> None:
        self._streams = {"stdout": sys.stdout, "stderr": sys.stderr}
        self._is_first, self._may_repeat = is_first, may_repeat
        self._held: list[tuple[str, str]] = []
        self._held_chars = 0
        self._is_holding = False

    def show(self, stream: str, text: str, *, may_differ: bool) -> None:
        """From the first text that `may_differ` in another attempt, all waits for `release`."""
        self._is_holding |= may_differ and self._may_repeat
        if self._is_holding:
            self._held.append((stream, text))
            self._held_chars += len(text) + _CHARS_PER_LINE
            if self._held_chars > MAX_HELD_CHARS:
                self.release()
        elif self._is_first:
            self._write(stream, text)

    def release(self) -> None:
        held, self._held = self._held, []
        for stream, text in held:
            self._write(stream, text)

    def _write(self, stream: str, text: str) -> None:
        self._streams[stream].write(text)
        self._streams[stream].flush()
