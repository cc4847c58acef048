"""What asyncio code cannot do in a simulation, and what to do instead."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from dsim.kernel import ambient
from dsim_traces.errors import UsageError

T = TypeVar("T")

SOCKET = "Use asyncio.open_connection, start_server or create_datagram_endpoint"
TLS = "TLS draws its own random numbers: turn it off in the simulation"
_THREAD = "Use a task, or asyncio.to_thread"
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
    if world := ambient.current():
        # Only a run that goes on has warnings to show.
        world.sim.warn(f"{call} was refused, and the code caught the error. {advice}.")
    return UsageError(f"{call} would leave the simulation, so it could not replay. {advice}")


def with_refusals(loop_class: type[T]) -> type[T]:
    for advice, names in _METHODS.items():
        for name in names.split():
            setattr(loop_class, name, _refusing(name, advice))
    return loop_class


def _refusing(name: str, advice: str) -> Callable[..., NoReturn]:
    def method(*_: object, **__: object) -> NoReturn:
        raise refusal(f"loop.{name}()", advice)

    return method
