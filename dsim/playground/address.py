"""Where the playground listens, and whom it answers: any site can send a request to loopback."""

import os
import socket
from collections.abc import Mapping

ADDRESS = "127.0.0.1"
_DEFAULT_PORT = 80


def listen(port: int) -> socket.socket:
    """Port 0 is any free one. On Windows, reusing an address would share a port in use."""
    listener = socket.socket()
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((ADDRESS, port))
        listener.listen()
    except OSError:
        listener.close()
        raise
    return listener


def objection(headers: Mapping[str, str], path: str, port: int) -> str | None:
    """Why a request is refused, if it is."""
    # A site that points its own name at loopback still has to send that name.
    hosts = [f"{name}:{port}" for name in (ADDRESS, "localhost")]
    if port == _DEFAULT_PORT:
        hosts += [ADDRESS, "localhost"]
    host = headers.get("Host", "").lower()
    if host not in hosts:
        return f"The playground answers only at http://{hosts[0]}/"
    # An image or a script has no Origin, so the browser's word on its source counts too.
    is_link = path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    is_foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not is_link
    if is_foreign or headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "The playground answers only its own page."
    return None
