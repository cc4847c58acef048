"""dsim play"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.scenario_flags import SetOption, given_options
from dsim.cli.text.terminal import say, warn
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from socket import socket

DEFAULT_PORT = 8642


def play(
    scenario: Annotated[
        str | None,
        typer.Argument(
            metavar="[SCENARIO]",
            help="A built-in name, path/to/file.py:function, or a script. "
            "[default: choose an algorithm in the page]",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the first run.")] = 1,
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
    settings: SetOption = None,
) -> None:
    """Open a live cluster, or your own scenario, in the browser, and break it by hand.

    Example: dsim play
    """
    import asyncio

    from dsim.playground.address import ADDRESS
    from dsim.playground.requests import RANGES
    from dsim.playground.scenario_run import OwnScenario
    from dsim.playground.server import serve
    from dsim.playground.session import Session

    if settings and scenario is None:
        raise UsageError("--set needs a scenario, as in: dsim play raft --set nodes=3")
    if abs(seed) > RANGES["seed"][1]:
        raise UsageError(f"a seed is a whole number below 2**53, not {seed}")
    own = None if scenario is None else OwnScenario(scenario, given_options(settings))
    # A browser that comes before the server is up waits in the socket's queue.
    with _listen(port) as listener:
        session = Session(lambda details: warn(*details.splitlines()), own, seed)
        try:
            url = f"http://{ADDRESS}:{listener.getsockname()[1]}/"
            say(f"The playground is at {url}", "Press Ctrl-C to stop it.")
            sys.stdout.flush()
            if not no_open:
                _open(url)
            asyncio.run(serve(listener, session))
        finally:
            session.playground.close()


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
