"""The patches that give simulated processes their descriptors."""

import _socket
import select
import selectors  # noqa: F401  It probes the real functions when it is imported.
from collections.abc import Iterator

from dsim.patching.no_sockets import NO_SOCKETS
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.system.descriptors import reservations
from dsim.runtimes.system.entry import in_processes
from dsim.runtimes.system.names import name_patches
from dsim.runtimes.system.os_calls import os_patches
from dsim.runtimes.system.polling import Epoll, Poll, simulated_select
from dsim.runtimes.system.signal_calls import signal_patches
from dsim.runtimes.system.socket_objects import socket_patches
from dsim.runtimes.system.tls_contexts import tls_patches


def _patches() -> Iterator[Patch]:
    yield from os_patches()
    yield from socket_patches()
    yield from signal_patches()
    yield from tls_patches()
    yield from name_patches(_socket)
    for name, simulated in (("select", simulated_select), ("poll", Poll), ("epoll", Epoll)):
        if hasattr(select, name):
            yield in_processes(select, name, simulated)


SYSTEM = Group(
    "descriptors and sockets",
    _patches,
    setting=reservations.kept,
    beneath=NO_SOCKETS,
    also_in=(
        "os",
        "posix",
        "select",
        "selectors",
        "socket",
        "_socket",
        "multiprocessing.connection",
    ),
)
