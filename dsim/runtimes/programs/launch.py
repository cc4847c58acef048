"""Reads the words after `python`, and finds the code that they name."""

import runpy
import sys
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any, Literal

from dsim.kernel.mistakes import MistakeError
from dsim.runtimes.programs.compiling import code_of, code_of_file
from dsim_traces.errors import InputError, UsageError

# Output is never buffered, and no bytecode is written for the user's modules.
_NEEDLESS_FLAGS = ("-u", "-B")
_runpy: Any = runpy


class _NotFoundError(Exception):
    pass


@dataclass(frozen=True)
class Launch:
    kind: Literal["file", "folder", "-m", "-c"]
    # An absolute path, a module's name or the code itself.
    target: str
    argv: tuple[str, ...]
    # What Python puts first on `sys.path`.
    folder: str

    @classmethod
    def of(cls, words: tuple[str, ...]) -> "Launch":
        """Refuses now what no seed could start."""
        while words and words[0] in _NEEDLESS_FLAGS:
            words = words[1:]
        if words[:1] == ("-m",) and words[1:]:
            return cls("-m", words[1], ("-m", *words[2:]), str(Path.cwd()))
        if words[:1] == ("-c",) and words[1:]:
            launch = cls("-c", words[1], ("-c", *words[2:]), "")
        elif not words or words[0].startswith("-"):
            raise UsageError(
                'a program begins with a path, with "-m" and a module, or with "-c" and code, '
                'as in dsim.program("server.py", "8000")'
            )
        elif Path(words[0], "__main__.py").is_file():
            folder = str(Path(words[0]).absolute())
            launch = cls("folder", str(Path(folder, "__main__.py")), words, folder)
        else:
            path = Path(words[0])
            launch = cls("file", str(path.absolute()), words, str(path.resolve().parent))
        launch._compiled()
        return launch

    @property
    def title(self) -> str:
        """It has nothing of this machine's folders."""
        if self.kind == "-c":
            return "python -c"
        return f"python -m {self.target}" if self.kind == "-m" else Path(self.argv[0]).name

    def prepare(self, names: dict[str, Any]) -> CodeType:
        """Called by the program's main thread, with the globals of its `__main__`."""
        if self.kind == "-c":
            return self._compiled()
        if self.kind != "-m":
            loader = SourceFileLoader("__main__", self.target)
            names.update(__file__=self.target, __cached__=None, __loader__=loader)
            return self._compiled()
        try:
            _, spec, code = _runpy._get_module_details(self.target, _NotFoundError)
        except _NotFoundError as error:
            raise MistakeError(f"{self.title} cannot start: {error}") from None
        sys.argv[0] = spec.origin
        names.update(__file__=spec.origin, __cached__=None, __loader__=spec.loader)
        names.update(__package__=spec.parent, __spec__=spec)
        return code  # type: ignore[no-any-return]

    def _compiled(self) -> CodeType:
        shown = self.argv[0]
        try:
            if self.kind == "-c":
                return code_of(self.target, "<string>")
            return code_of_file(self.target)
        except FileNotFoundError:
            raise InputError(shown, None, "there is no such file") from None
        except OSError as error:
            raise InputError(shown, None, f"cannot be read: {error.strerror}") from None
        except SyntaxError as error:
            raise InputError(shown, error.lineno, f"{type(error).__name__}: {error.msg}") from None
        except ValueError as error:  # Python 3.11 says this of a null byte.
            raise InputError(shown, None, f"SyntaxError: {error}") from None
