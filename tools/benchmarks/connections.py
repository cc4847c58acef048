"""Shows how time and memory grow with ten times the connections, all open at once or in turn.

python tools/benchmarks/connections.py [--connections 400]
"""

import argparse
import selectors
import socket
import time
import tracemalloc
from functools import partial

import dsim


def server(_: dsim.Host) -> None:
    selector = selectors.DefaultSelector()
    listener = socket.create_server(("", 80), backlog=4_096)
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _events in selector.select():
            sock = key.fileobj
            assert isinstance(sock, socket.socket)
            if sock is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
            elif data := sock.recv(1):
                sock.sendall(data)
            else:
                selector.unregister(sock)
                sock.close()


def client(count: int, at_once: bool, _: dsim.Host) -> None:
    kept = []
    for _number in range(count):
        kept.append(sock := socket.create_connection(("server", 80)))
        sock.sendall(b"?")
        assert sock.recv(1) == b"?"
        if not at_once:
            kept.pop().close()


def cost(count: int, at_once: bool) -> tuple[float, int]:
    """CPU seconds, and the most bytes in use."""

    def scenario(sim: dsim.Simulation) -> None:
        network = dsim.Network(sim)
        network.host("server", server)
        network.host("client", partial(client, count, at_once))

    began = time.process_time()
    result = dsim.run(scenario, seed=0)
    seconds = time.process_time() - began
    assert result.verdict == "ok", result.violations
    tracemalloc.start()
    dsim.run(scenario, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=400)
    count = parser.parse_args().connections
    cost(1, True)
    for at_once in True, False:
        few, many = cost(count, at_once), cost(10 * count, at_once)
        print(
            f"{'at once' if at_once else 'in turn'}: {many[0] / few[0]:.1f} times the time "
            f"and {many[1] / few[1]:.1f} times the memory ({many[0]:.2f} s, {many[1] >> 10:,} KiB)"
        )


if __name__ == "__main__":
    main()
