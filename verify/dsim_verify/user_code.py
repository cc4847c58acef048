"""Imports what the user names as CODE: path/to/file.py:name or package.module:name.

Only names from the command line or from the user's own program come here, never one from a file.
"""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from dsim_traces.errors import InputError, UsageError


def load_code(code: str) -> object:
    place, _, name = code.rpartition(":")
    is_file = place.endswith(".py")
    if is_file and not Path(place).is_file():
        raise InputError(place, None, "there is no such file")
    try:
        module = _import_file(Path(place).resolve()) if is_file else _import_module(place)
    except (Exception, SystemExit) as error:
        raise _import_error(place, error) from None
    if not hasattr(module, name):
        defined = [
            key
            for key, value in vars(module).items()
            if getattr(value, "__module__", None) == module.__name__
        ]
        raise UsageError(f"{place} has no {name!r}. It defines: {', '.join(defined) or 'nothing'}")
    return getattr(module, name)


def _import_module(name: str) -> ModuleType:
    _search(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """As `python FILE` would, but under the file's name, or a free one if that is taken."""
    _search(path.parent)
    name = path.stem
    while _belongs_to_another(name, path):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # Cached bytecode would miss an edit made within a second of the last.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _belongs_to_another(name: str, path: Path) -> bool:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) != str(path)
    return name in sys.stdlib_module_names


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def _import_error(place: str, error: BaseException) -> InputError:
    if isinstance(error, SyntaxError):
        return InputError(error.filename or place, error.lineno, f"SyntaxError: {error.msg}")
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(Path(place).resolve())]
    cause = f"cannot be imported: {type(error).__name__}: {error}"
    return InputError(place, lines[-1] if lines else None, cause)
