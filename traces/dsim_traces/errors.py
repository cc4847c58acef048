"""The errors that are the user's to mend, and so are shown without a traceback."""

_MAX_LINE_CHARS = 1_500


class UsageError(Exception):
    """dsim was asked for something that it cannot do. The message says what to change."""

    def __str__(self) -> str:
        return _shortened(super().__str__())


class InputError(UsageError):
    """A file cannot be read or written. The message names the file, the line and the cause."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        where = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{where}: {_shortened(self.cause)}"


class CutShortError(InputError):
    """A file ends early. All that was read before this error is whole."""


def _shortened(message: str) -> str:
    """A message may quote a value of any length. The advice is at its end."""
    kept = _MAX_LINE_CHARS // 5
    return "\n".join(
        f"{line[:kept]} ... {line[-kept:]}" if len(line) > _MAX_LINE_CHARS else line
        for line in message.split("\n")
    )
