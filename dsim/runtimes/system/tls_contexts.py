"""Has `ssl.SSLContext` make simulated connections, and put off reading certificates."""

import os
import ssl
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Patch
from dsim.runtimes.system.entry import current_table
from dsim.runtimes.system.tls import PROTOCOLS, Connection, OverMemory, OverSocket

_Real: Any = ssl.SSLContext.__base__
_PUT_OFF = "_dsim_loads"


def _wrap_socket(
    context: Any, sock: Any, server_side: bool, server_hostname: Any = None, **named: Any
) -> Connection:
    return Connection(context, OverSocket(sock), server_side, server_hostname, named.get("owner"))


def _wrap_bio(
    context: Any,
    incoming: Any,
    outgoing: Any,
    server_side: bool,
    server_hostname: Any = None,
    **named: Any,
) -> Connection:
    carrier = OverMemory(incoming, outgoing)
    return Connection(context, carrier, server_side, server_hostname, named.get("owner"))


_WRAPPERS: dict[str, Callable[..., Connection]] = {
    "_wrap_socket": _wrap_socket,
    "_wrap_bio": _wrap_bio,
}
# The parameters of each that name a file.
_LOADERS = {
    "load_cert_chain": ("certfile", "keyfile"),
    "load_verify_locations": ("cafile",),
    "set_default_verify_paths": (),
}


def _wrap(name: str, context: Any, /, *given: Any, **named: Any) -> Any:
    if current_table() is not None:
        return _WRAPPERS[name](context, *given, **named)
    for load in vars(context).pop(_PUT_OFF, ()):
        load()
    return getattr(_Real, name)(context, *given, **named)


def _load(name: str, context: Any, /, *given: Any, **named: Any) -> None:
    """Parsing the system's authorities takes longer than most runs."""
    load = partial(getattr(_Real, name), context, *given, **named)
    if current_table() is None or is_importing_library():
        load()
        return
    for position, parameter in enumerate(_LOADERS[name]):
        path = given[position] if position < len(given) else named.get(parameter)
        if path is not None:
            os.stat(path)  # noqa: PTH116
    # A library may keep the context, and make a real connection with it after the run.
    vars(context).setdefault(_PUT_OFF, []).append(load)
    vars(context).update({each: partial(_wrap, each, context) for each in _WRAPPERS})


def _set_protocols(context: Any, protocols: Any) -> None:
    names = list(protocols)
    _SET_PROTOCOLS.displaced(context, names)
    setattr(context, PROTOCOLS, names)


_SET_PROTOCOLS = Patch(ssl.SSLContext, "set_alpn_protocols", _set_protocols)


def _method(name: str, work: Callable[..., object]) -> Patch:
    return Patch(ssl.SSLContext, name, lambda *given, **named: work(name, *given, **named))


def tls_patches() -> Iterator[Patch]:
    yield from (_method(name, _wrap) for name in _WRAPPERS)
    yield from (_method(name, _load) for name in _LOADERS)
    yield _SET_PROTOCOLS
