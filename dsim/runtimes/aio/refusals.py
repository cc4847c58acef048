"""The methods that a simulated event loop refuses, and what to do instead."""

from typing import TypeVar

from dsim.patching.patch_asyncio import PROCESS, SOCKET
from dsim.patching.refusals import refusing

T = TypeVar("T")

TLS = "TLS draws its own random numbers: turn it off in the simulation"
_METHODS = {
    PROCESS: "subprocess_exec subprocess_shell connect_read_pipe connect_write_pipe",
    SOCKET: (
        "add_reader add_writer remove_reader remove_writer create_unix_connection "
        "create_unix_server connect_accepted_socket sock_accept sock_recv sock_recv_into "
        "sock_recvfrom sock_recvfrom_into sock_sendall sock_sendto sock_sendfile"
    ),
    TLS: "start_tls",
    "The simulation runs the loop: await instead": "run_forever run_until_complete stop close",
}


def with_refusals(loop_class: type[T]) -> type[T]:
    for advice, names in _METHODS.items():
        for name in names.split():
            setattr(loop_class, name, refusing(f"loop.{name}()", advice))
    return loop_class
