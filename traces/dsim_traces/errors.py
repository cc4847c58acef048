"""The errors that are the user's to mend, and so are shown without a traceback."""


class UsageError(Exception):
    """dsim was asked for something that it cannot do. The message says what to change."""


class InputError(UsageError):
    """A file cannot be read or written. The message names the file, the line and the cause."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file = file
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        where = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{where}: {self.cause}"


class CutShortError(InputError):
    """A file ends early. All that was read before this error is whole."""
