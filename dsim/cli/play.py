"""dsim play"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.text.terminal import say, warn
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from socket import socket

DEFAULT_PORT = 8642


def play(
    port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            metavar="N",
            help=f"0 is any free port. [default: {DEFAULT_PORT}, or a free one]",
        ),
    ] = None,
    no_open: Annotated[bool, typer.Option("--no-open", help="Do not open a browser.")] = False,
) -> None:
    """Open a live cluster in the browser, and break it by hand.

    Example: dsim play
    """
    from dsim.playground.address import ADDRESS

    # A browser that comes before the server is up waits in the socket's queue.
    with _listen(port) as listener:
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}/"
        say(f"The playground is at {url}", "Press Ctrl-C to stop it.")
        sys.stdout.flush()
        if not no_open:
            _open(url)
        import asyncio

        from dsim.playground.server import serve

        asyncio.run(serve(listener, lambda details: warn(*details.splitlines())))


def _listen(port: int | None) -> "socket":
    from dsim.playground.address import listen

    try:
        return listen(DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UsageError(
            f"cannot listen on port {port}: {error.strerror or error}. "
            "Leave --port out to get a free one"
        ) from None


def _open(url: str) -> None:
    import threading
    import webbrowser

    # With no display, `webbrowser` would start a text browser in this very terminal.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
