"""What a program sets up in the standard library: logging, warnings and the global generator."""

import logging
import threading
import warnings
import weakref
from collections.abc import Iterator
from copy import copy
from typing import Any

from dsim.patching.current import suspended
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Group, Patch
from dsim.patching.random_state import RandomState
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running

_KEPT_IN_MODULES = {
    logging: (
        *("_logRecordFactory", "_loggerClass", "_warnings_showwarning"),
        *("lastResort", "raiseExceptions"),
    ),
    warnings: ("filters", "showwarning", "formatwarning", "_showwarnmsg_impl"),
    threading: ("excepthook",),
}
_OF_LOGGERS = ("level", "handlers", "filters", "propagate", "disabled", "_cache")
# A new process would not have these until it asked for them.
_made_by_programs: weakref.WeakSet[logging.Logger] = weakref.WeakSet()
_logging: Any = logging
_warnings: Any = warnings


class Settings:
    """`exchange` puts the program's in force, and a second call takes them back."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._globals = {
            module: {name: getattr(module, name) for name in names}
            for module, names in _KEPT_IN_MODULES.items()
        }
        self._globals[warnings]["filters"] = list(warnings.filters)
        self._globals[logging] |= {"_handlers": weakref.WeakValueDictionary(), "_handlerList": []}
        # Libraries share their loggers with every program, so each has its own view of them.
        self.attributes: dict[tuple[object, str], Any] = {(logging.root, "handlers"): []}
        self.asked_for: set[logging.Logger] = set()
        self._seed()
        _warnings._filters_mutated()  # noqa: SLF001
        process.host.sim.choices.on_branch(self._seed)
        process.slots.put(Settings, self)
        process.at_exit.append(lambda: logging.shutdown(_logging._handlerList))  # noqa: SLF001

    def exchange(self) -> None:
        for module, mine in self._globals.items():
            names = vars(module)
            for name, value in mine.items():
                mine[name], names[name] = names[name], value
        if warnings.filters != self._globals[warnings]["filters"]:
            _warnings._filters_mutated()  # noqa: SLF001
        self._random.exchange()

    def _seed(self) -> None:
        host = self._process.host
        seed = host.sim.choices.stream(f"random {host.name}").randbytes(16)
        self._random = RandomState(seed)


def _running_settings() -> Settings | None:
    """What a library sets up as it is imported is for all programs, since it happens only once."""
    thread = running.thread
    return None if thread is None or is_importing_library() else thread.process.slots.find(Settings)


class _PerProgram:
    """An attribute of which a program gets a copy when it first uses it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, holder: object, kind: type) -> Any:
        name = self._name
        if holder is None or name not in vars(holder):
            raise AttributeError(name)
        if (settings := _running_settings()) is None:
            return vars(holder)[name]
        if (holder, name) not in settings.attributes:
            settings.attributes[holder, name] = {} if name == "_cache" else copy(vars(holder)[name])
        return settings.attributes[holder, name]

    def __set__(self, holder: object, value: object) -> None:
        settings = _running_settings()
        if settings is None or self._name not in vars(holder):
            vars(holder)[self._name] = value
        else:
            settings.attributes[holder, self._name] = value


def _get_logger(manager: logging.Manager, name: str) -> Any:
    is_new = not isinstance(name, str) or not isinstance(
        manager.loggerDict.get(name), logging.Logger
    )
    logger = _GET_LOGGER.displaced(manager, name)
    if (settings := _running_settings()) and logger not in settings.asked_for:
        settings.asked_for.add(logger)
        if is_new:
            _made_by_programs.add(logger)
        elif logger in _made_by_programs:  # `dictConfig` disables the loggers that exist.
            settings.attributes.pop((logger, "disabled"), None)
    return logger


def _handle(logger: logging.Logger, record: logging.LogRecord) -> None:
    _HANDLE.displaced(logger, record)
    if _running_settings() and not logger.disabled:
        for handler in vars(logging.root)["handlers"]:
            if getattr(handler, "hears_programs", False) and record.levelno >= handler.level:
                with suspended():
                    handler.handle(record)


_HANDLE = Patch(logging.Logger, "handle", _handle)
_GET_LOGGER = Patch(logging.Manager, "getLogger", _get_logger)


def _patches() -> Iterator[Patch]:
    yield from (Patch(logging.Logger, name, _PerProgram(name)) for name in _OF_LOGGERS)
    yield Patch(logging.Manager, "_disable", _PerProgram("_disable"))
    yield from (_GET_LOGGER, _HANDLE)


LOGGERS = Group("the loggers of programs", _patches)
