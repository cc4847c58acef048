"""What Python keeps once for a real process, and so changes hands between simulated ones."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from dsim.patching.current import current
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.programs.compiling import code_of_file
from dsim.runtimes.programs.modules import OwnModules
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running

_environ: Any = os.environ
_environ_bytes: Any = getattr(os, "environb", _environ)
# Compiled modules, by their files. Few of them can be set up twice in one process.
_extensions: dict[str, ModuleType] = {}


class Interpreter:
    """`exchange` puts the program's state in force, and a second call takes it back."""

    def __init__(
        self,
        process: Process,
        main: ModuleType,
        *,
        system: dict[str, object],
        env: Mapping[str, str],
        fresh: Iterable[str],
    ) -> None:
        """`system` has the program's own values of attributes of `sys`."""
        self.modules = OwnModules(main, fresh)
        self._system = {
            **system,
            **{name: getattr(sys, name) for name in ("excepthook", "unraisablehook")},
        }
        added = {_environ.encodekey(name): _environ.encodevalue(text) for name, text in env.items()}
        self._variables = _environ._data | added
        process.slots.put(Interpreter, self)
        process.on_end.append(lambda: setattr(self.modules, "looks_closely", True))

    def exchange(self) -> None:
        self.modules.exchange()
        names, mine = vars(sys), self._system
        self._system = {name: names[name] for name in mine}
        names.update(mine)
        variables, self._variables = self._variables, _environ._data
        _environ._data = _environ_bytes._data = variables


def running_interpreter() -> Interpreter | None:
    thread = running.thread
    return None if thread is None else thread.process.slots.find(Interpreter)


def _is_fresh(name: str, file: str) -> bool:
    interpreter = running_interpreter()
    return interpreter is not None and interpreter.modules.is_fresh(name, file)


def _get_code(loader: SourceFileLoader, name: str) -> Any:
    if _is_fresh(name, loader.path):
        return code_of_file(loader.path)
    return super(SourceFileLoader, loader).get_code(name)


def _exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
    outer = current.importing
    if _is_fresh(loader.name, loader.path):
        # Every boot makes this import, so it is part of the run like any other code.
        current.importing = None
    try:
        super(SourceFileLoader, loader).exec_module(module)
    finally:
        current.importing = outer


def _create_extension(loader: ExtensionFileLoader, spec: ModuleSpec) -> Any:
    return _extensions.get(loader.path) or _CREATE_EXTENSION.displaced(loader, spec)


def _exec_extension(loader: ExtensionFileLoader, module: ModuleType) -> None:
    if _extensions.get(loader.path) is not module:
        _EXEC_EXTENSION.displaced(loader, module)
        if _is_fresh(loader.name, loader.path):
            _extensions[loader.path] = module


_CREATE_EXTENSION = Patch(ExtensionFileLoader, "create_module", _create_extension)
_EXEC_EXTENSION = Patch(ExtensionFileLoader, "exec_module", _exec_extension)


def _leaving_real_environment(name: str) -> Patch:
    def stand_in(*arguments: object) -> None:
        if running_interpreter() is None:
            patch.displaced(*arguments)

    patch = Patch(os, name, stand_in)
    return patch


def _patches() -> Iterator[Patch]:
    yield Patch(SourceFileLoader, "get_code", _get_code)
    yield Patch(SourceFileLoader, "exec_module", _exec_module)
    yield from (_CREATE_EXTENSION, _EXEC_EXTENSION)
    yield from map(_leaving_real_environment, ("putenv", "unsetenv"))


INTERPRETERS = Group("the modules and environments of programs", _patches)
