"""How time and memory grow with ten times the threads, connections and files.

bench_isolation.py has the same for transactions.
"""

import os
import queue
import selectors
import socket
import threading
import time
import tracemalloc
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from timing import Row, cpu_seconds

import dsim
from dsim.patching.lingering import many_runs

# Threads are run under several seeds, since each draws another way to schedule them.
SEEDS_OF_THREADS = 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--scale", type=int, default=200, help="for scaling: the smaller count")


def _together(count: int, work: Callable[[], object]) -> list[threading.Thread]:
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    return threads


def threads_at_a_lock(count: int, _: dsim.Host) -> None:
    lock, gate, done = threading.Lock(), threading.Event(), []

    def work() -> None:
        gate.wait()
        with lock:
            time.sleep(0.001)
            done.append(None)

    threads = _together(count, work)
    time.sleep(1)
    gate.set()
    for thread in threads:
        thread.join()
    assert len(done) == count


def threads_at_a_queue(count: int, _: dsim.Host) -> None:
    jobs: queue.Queue[int] = queue.Queue()

    def work() -> None:
        jobs.get()
        jobs.task_done()

    _together(count, work)
    for number in range(count):
        jobs.put(number)
    jobs.join()


def threads_in_turn(count: int, _: dsim.Host) -> None:
    for _number in range(count):
        _together(1, partial(time.sleep, 0.001))[0].join()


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


def connections(count: int, _: dsim.Host, *, at_once: bool) -> None:
    kept = []
    for _number in range(count):
        kept.append(sock := socket.create_connection(("server", 80)))
        sock.sendall(b"?")
        assert sock.recv(1) == b"?"
        if not at_once:
            kept.pop().close()


def files(count: int, _: dsim.Host, *, syncs: bool) -> None:
    """Each is written under another name and then renamed, as a careful program does."""
    folder = Path("scaling")
    folder.mkdir()
    directory = os.open(folder, os.O_RDONLY)
    for number in range(count):
        with (folder / "new").open("w") as file:
            print(number, file=file, flush=True)
            if syncs:
                os.fsync(file.fileno())
        (folder / "new").rename(folder / str(number))
        if syncs:
            os.fsync(directory)
    for path in folder.iterdir():
        assert path.read_text().strip() == path.name
        path.unlink()


def open_files(count: int, _: dsim.Host) -> None:
    for descriptor in [os.open(f"scaling-{n}", os.O_CREAT | os.O_WRONLY) for n in range(count)]:
        os.write(descriptor, b"x")
        os.close(descriptor)


WORKS: dict[str, Callable[..., None]] = {
    "threads, waiting for one lock": threads_at_a_lock,
    "threads, taking from one queue": threads_at_a_queue,
    "threads, one after another": threads_in_turn,
    "connections, open at once": partial(connections, at_once=True),
    "connections, one after another": partial(connections, at_once=False),
    "files in a folder, each synced": partial(files, syncs=True),
    "files in a folder, none synced": partial(files, syncs=False),
    "files, open at once": open_files,
}


def run(name: str, count: int) -> None:
    def scenario(sim: dsim.Simulation) -> None:
        network = dsim.Network(sim)
        if name.startswith("connections"):
            network.host("server", server)
        network.host("main", partial(WORKS[name], count))

    for seed in range(SEEDS_OF_THREADS if name.startswith("threads") else 1):
        dsim.run(scenario, seed=seed).assert_ok()


def _peak_bytes(work: Callable[[], None]) -> int:
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(arguments: Namespace) -> Iterator[Row]:
    count = 10 * arguments.scale
    for name in WORKS:
        sizes = partial(run, name, arguments.scale), partial(run, name, count)
        with many_runs():  # A lone run has a fixed cost, which would hide the growth.
            run(name, 2)
            few_s, many_s = cpu_seconds(*sizes, rounds=2)
            few_bytes, many_bytes = map(_peak_bytes, sizes)
        work = f"Ten times the {name}"
        yield Row(f"{work}: time", many_s / few_s, at_most=15, detail=f"{many_s:.2f} s")
        detail = f"{many_bytes / 1e6:.1f} MB for {count:,}"
        yield Row(f"{work}: memory", many_bytes / few_bytes, at_most=12, detail=detail)
