"""What asyncio code cannot do in a simulation, and what to do instead."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FrameType, FunctionType, MethodType
from typing import NoReturn, TypeVar

from dsim.kernel import ambient
from dsim.kernel.caught import JUDGED
from dsim.world.user_code import is_users, place
from dsim_traces.errors import UsageError

T = TypeVar("T")

SOCKET = "Use asyncio.open_connection, start_server or create_datagram_endpoint"
TLS = "TLS draws its own random numbers: turn it off in the simulation"
_THREAD = "Use a task or asyncio.to_thread, and make a web framework's endpoints `async def`"
_PROCESS = "Make it a host"

# The audit events of calls that would leave the simulation, with what to call each and the advice.
AUDITED = {
    **{
        f"socket.{name}": (f"socket.{name}()", SOCKET)
        for name in ("connect", "bind", "sendto", "sendmsg", "getaddrinfo", "gethostbyname")
    },
    "_thread.start_new_thread": ("threading.Thread.start()", _THREAD),
    "_thread.start_joinable_thread": ("threading.Thread.start()", _THREAD),
    "subprocess.Popen": ("subprocess.Popen()", _PROCESS),
    **{
        f"os.{name}": (f"os.{name}()", _PROCESS)
        for name in ("system", "fork", "forkpty", "exec", "spawn", "posix_spawn")
    },
}
# Libraries do these on import to learn about the machine, as when `ctypes` looks for a C library.
PROBES = ("socket.bind", "subprocess.Popen", "os.posix_spawn")
_METHODS = {
    _PROCESS: "subprocess_exec subprocess_shell connect_read_pipe connect_write_pipe",
    SOCKET: (
        "add_reader add_writer remove_reader remove_writer create_unix_connection "
        "create_unix_server connect_accepted_socket sock_accept sock_recv sock_recv_into "
        "sock_recvfrom sock_recvfrom_into sock_sendall sock_sendto sock_sendfile"
    ),
    TLS: "start_tls",
    "The simulation runs the loop: await instead": "run_forever run_until_complete stop close",
}


def refusal(call: str, advice: str) -> UsageError:
    error = UsageError(f"{call} would leave the simulation, so it could not replay. {advice}")
    setattr(error, JUDGED, True)
    if (world := ambient.current()) and world.sim.engine.boot.alive and not is_importing_library():
        # If nothing catches the error, the run has no verdict for this to spoil.
        engine = world.sim.engine
        host = f" on {engine.boot.node}" if engine.boot.node else ""
        engine.properties.doubt(
            f"{call} was refused{host}{_origin()}, and the code caught the error, "
            f"so what needed it never ran. {advice}."
        )
    return error


def is_importing_library() -> bool:
    """Only a process's first run imports it, so what it does then must decide no verdict."""
    for frame in _callers():
        if is_users(frame.f_code, frame.f_globals):
            return False
        if frame.f_code.co_name == "_find_and_load":
            return True
    return False


def _callers() -> list[FrameType]:
    """Innermost first, as far as the event loop."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_globals.get("__name__") != "dsim.kernel.engine":
        frames.append(frame)
        frame = frame.f_back
    return frames


def _origin() -> str:
    """The user's line. A framework may have none on its stack, but holds the function to call."""
    frames = _callers()
    for frame in frames:
        if is_users(frame.f_code, frame.f_globals):
            return f", at {place(frame.f_code, frame.f_lineno)}"
    for frame in frames:
        if str(frame.f_globals.get("__name__")).startswith("dsim."):
            continue
        for function in _functions_among(list(frame.f_locals.values())):
            if is_users(code := function.__code__, function.__globals__):
                return f", for {function.__name__}() at {place(code, code.co_firstlineno)}"
    packages = (str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames)
    library = next((p for p in packages if p != "dsim" and p not in sys.stdlib_module_names), None)
    return f", in {library}" if library else ""


def _functions_among(values: Iterable[object]) -> Iterator[FunctionType]:
    for value in values:
        if type(value) is FunctionType:
            yield value
        elif type(value) is MethodType:
            yield from _functions_among([value.__func__])
        elif type(value) is partial:
            yield from _functions_among([value.func, *value.args, *value.keywords.values()])


def with_refusals(loop_class: type[T]) -> type[T]:
    for advice, names in _METHODS.items():
        for name in names.split():
            setattr(loop_class, name, _refusing(name, advice))
    return loop_class


def _refusing(name: str, advice: str) -> Callable[..., NoReturn]:
    def method(*_: object, **__: object) -> NoReturn:
        raise refusal(f"loop.{name}()", advice)

    return method
