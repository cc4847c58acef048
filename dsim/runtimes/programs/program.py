"""`dsim.program`"""

import builtins
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from dsim.kernel.exceptions import frames_of, summary, user_traceback
from dsim.kernel.mistakes import located
from dsim.patching.current import current
from dsim.patching.ownership import is_users
from dsim.runtimes.programs.exits import EXITS, Exit
from dsim.runtimes.programs.interpreter import INTERPRETERS, Interpreter
from dsim.runtimes.programs.launch import Launch
from dsim.runtimes.programs.modules import ALWAYS_SHARED, shadowed_in
from dsim.runtimes.programs.settings import LOGGERS, Settings
from dsim.runtimes.programs.streams import INPUT, Console, Pipes, Streams
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.world.host import Host
from dsim_traces.errors import UsageError


def program(
    *words: str | os.PathLike[str],
    env: Mapping[str, str] | None = None,
    fresh: Iterable[str] = (),
) -> Callable[[Host], None]:
    """A host's function that runs `python WORDS`.

    Each boot imports the user's own modules afresh, and also the installed packages in `fresh`.
    """
    texts = tuple(os.fspath(word) if isinstance(word, os.PathLike) else word for word in words)
    for word in texts:
        if not isinstance(word, str):
            raise UsageError(f"each word of a program is a string, and {word!r} is not")
    if not isinstance(env, Mapping | None):
        raise UsageError('env takes a dict, such as {"PORT": "8000"}')
    for name, value in (env or {}).items():
        if not (isinstance(name, str) and isinstance(value, str)):
            raise UsageError(f"env takes strings, and has {name!r}: {value!r}")
    return Program(Launch.of(texts), dict(env or {}), checked_packages(fresh))


def checked_packages(fresh: Iterable[str]) -> tuple[str, ...]:
    names = (fresh,) if isinstance(fresh, str) else tuple(fresh)
    for name in names:
        if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
            raise UsageError(f"a fresh package goes by the name that `import` takes, not {name!r}")
        package = name.partition(".")[0]
        if package in ALWAYS_SHARED or package in sys.stdlib_module_names:
            raise UsageError(f"{name} cannot be fresh, since dsim shares it with the program")
        if package not in sys.modules and find_spec(package) is None:
            raise UsageError(f"{name} cannot be fresh, since no package of that name is installed")
    return names


class Program:
    def __init__(
        self,
        launch: Launch,
        env: Mapping[str, str],
        fresh: tuple[str, ...],
        connect: Callable[[Process], Pipes] = Console,
    ) -> None:
        """`connect` makes the far ends of each boot's standard streams."""
        self._launch, self._env, self._fresh, self._connect = launch, env, fresh, connect

    def __call__(self, host: Host) -> None:
        thread, launch = running.thread, self._launch
        if thread is None or thread is not thread.process.main or thread.process.exchanges:
            raise UsageError('give a program to a host: network.host("a", dsim.program(...))')
        process: Process = thread.process
        main = self._enter(process)
        is_alone = len(host.network.hosts) == 1
        exit = Exit(process, launch.title if is_alone else f"{launch.title} on {host.name}")
        try:
            exec(launch.prepare(vars(main)), vars(main))
        except SystemExit as leaving:
            exit.set(leaving.code, user_traceback(leaving))
        except (ImportError, SyntaxError) as error:
            if len(process.threads) == 1 and _is_from_loading(error):
                raise located(f"{launch.title} cannot start: {_advice(error)}", error) from error
            raise

    def _enter(self, process: Process) -> ModuleType:
        launch, run = self._launch, current.run
        assert run is not None
        run.switch_on(INTERPRETERS)
        run.switch_on(EXITS)
        run.switch_on(INPUT)
        run.switch_on(LOGGERS)
        if self._fresh:
            process.engine.emit("program", {"fresh": list(self._fresh)})
        main = ModuleType("__main__")
        vars(main)["__builtins__"] = builtins
        added = self._env.get("PYTHONPATH", "").split(os.pathsep)
        path = [launch.folder, *(str(Path(each).absolute()) for each in added if each), *sys.path]
        interpreter = Interpreter(
            process,
            main,
            system={"argv": list(launch.argv), "path": path},
            env=self._env,
            fresh=(*self._fresh, *shadowed_in(Path(launch.folder).absolute())),
        )
        for part in interpreter, Streams(process, self._connect), Settings(process):
            part.exchange()
            process.exchanges.append(part.exchange)
        return main


def _is_from_loading(error: BaseException) -> bool:
    """Whether it came from the top level of the user's modules, which every seed runs."""
    is_missing = isinstance(error, ImportError) or Path(getattr(error, "filename", "") or "").suffix
    return bool(is_missing) and all(
        frame.f_code.co_name == "<module>"
        for frame, _ in frames_of(error)
        if is_users(frame.f_code, frame.f_globals)
    )


def _advice(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{summary(error)}. Install it for the Python that runs dsim, {sys.executable}"
    return summary(error)
