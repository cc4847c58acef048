"""The code behind the golden traces that 0.2.0 added. Its steps must never change."""

import asyncio
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import dsim


def sockets(sim):
    """TCP between a blocking host and an async one, a refused connection, and UDP."""

    async def greet(reader, writer):
        writer.write(b"hello " + await reader.readline())
        writer.close()

    async def server(host):
        await asyncio.start_server(greet, "0.0.0.0", 80)

    def mirror(host):
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("0.0.0.0", 7))
            udp.sendto(*udp.recvfrom(100))

    def client(host):
        time.sleep(1)
        with socket.create_connection(("server", 80)) as tcp:
            tcp.sendall(b"ada\n")
            assert tcp.recv(100, socket.MSG_WAITALL) == b"hello ada\n"
        with suppress(ConnectionRefusedError):
            socket.create_connection(("server", 81))
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.connect(("mirror", 7))
            udp.send(b"ping")
            assert udp.recv(100) == b"ping"
            udp.send(b"nobody listens")
            with suppress(ConnectionRefusedError):
                udp.recv(100)

    network = dsim.Network(sim)
    for main in server, mirror, client:
        network.host(main.__name__, main)


def threads(sim):
    """A thread that waits, wakes and ends."""

    def main(host):
        ready = threading.Event()
        worker = threading.Thread(target=ready.wait, name="worker")
        worker.start()
        time.sleep(1)
        ready.set()
        worker.join()

    dsim.Network(sim).host("a", main)


def files(sim):
    """Every change to a file, and a signal's handler, for the faults of plan-hosts.txt."""

    def store(host):
        signal.signal(signal.SIGHUP, lambda *_: host.sim.emit("reload"))
        for _ in range(4):
            time.sleep(0.1)
            with suppress(OSError):
                Path("work").mkdir(exist_ok=True)
                with Path("work/new").open("wb", buffering=0) as file:
                    file.write(bytes(2_000))
                    file.truncate(1_500)
                    os.fsync(file.fileno())
                    file.write(b"unsynced")
                Path("work/new").replace("state")
                Path("work/hard").hardlink_to("state")
                Path("work/soft").symlink_to("state")
                Path("work/hard").unlink()
                Path("work/soft").unlink()
                Path("work").rmdir()
            host.send("monitor", "alive")

    async def monitor(host):
        while True:
            await host.receive()
            await asyncio.sleep(0.001)

    network = dsim.Network(sim)
    network.host("store", store)
    network.host("monitor", monitor)


def write_skew(sim):
    """Two transactions, each of which reads the key that the other appends to."""

    def client(name, read, written):
        txn = sim.invoke(name, "txn", [["r", read, None], ["append", written, 1]])
        yield sim.timeout(dsim.MS)
        txn.ok([["r", read, []], ["append", written, 1]])

    sim.process(client("a", "x", "y"))
    sim.process(client("b", "y", "x"))
    sim.check("list-append", level="serializable")


def unexercised(sim):
    """Its verdict is `unknown`, and a note gives the reason."""
    sim.check("register")


def oversized(sim):
    """Its third step is too large for a line."""

    def main():
        yield sim.timeout(dsim.MS)
        sim.emit("dump", text="x" * (64 << 20))
        raise ValueError("after the dump")

    sim.process(main())
