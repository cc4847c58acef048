"""Keeps hosts that are generators off the real network. They have no simulated sockets."""

import sys
from collections.abc import Iterator
from typing import Any

from dsim.patching.current import current
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Group, Patch
from dsim.patching.refusals import refusal

_ADVICE = "A generator cannot block: use host.send(), or make the host a plain or async function"
_METHODS = ("connect", "connect_ex", "accept", "recv", "recv_into", "send", "sendall", "sendto")
_LOOK_UPS = ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr")


class WithoutSockets:
    """A boot that has this in its slots is refused them."""


def _guard(home: Any, name: str) -> Patch:
    def guarded(*given: Any, **named: Any) -> Any:
        run = current.run
        is_barred = bool(run and not run.thread and run.sim.engine.boot.slots.find(WithoutSockets))
        # A pair reaches no network. Refusing it would leave an event loop half made.
        is_barred = is_barred and sys._getframe(1).f_code.co_name != "socketpair"
        # Libraries make a socket on import, to see whether the machine has IPv6.
        if is_barred and not (name == "__init__" and is_importing_library()):
            raise refusal(f"socket.{name.replace('__init__', 'socket')}()", _ADVICE)
        own = patch.displaced
        return (own if callable(own) else getattr(home.__base__, name))(*given, **named)

    patch = Patch(home, name, guarded)
    return patch


def _patches() -> Iterator[Patch]:
    import _socket
    import socket

    yield from (_guard(socket.socket, name) for name in ("__init__", *_METHODS))
    yield _guard(_socket, "getaddrinfo")
    yield from (_guard(socket, name) for name in _LOOK_UPS[1:])


NO_SOCKETS = Group("no sockets", _patches)
