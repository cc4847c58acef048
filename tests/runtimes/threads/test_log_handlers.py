"""A logging handler that a host makes stays within the simulation."""

import logging
import socket
import time
from logging import handlers
from pathlib import Path

import dsim


def log(handler, lines, pause=0):
    logger = logging.Logger("own")
    logger.addHandler(handler)
    for number in range(lines):
        logger.error("line %d", number)
        time.sleep(pause)
    handler.close()


def files_after(main):
    hosts, before = [], set(Path().iterdir())
    dsim.run(lambda sim: hosts.append(dsim.Network(sim).host("a", main))).assert_ok()
    assert set(Path().iterdir()) == before
    return {Path(path).name: data for path, data in hosts[0].disk.files().items()}


def test_it_rotates_the_hosts_files_and_no_real_ones():
    def main(host):
        log(handlers.RotatingFileHandler("log", maxBytes=10, backupCount=1), 3)

    assert files_after(main) == {"log": b"line 2\n", "log.1": b"line 1\n"}


def test_it_rotates_by_the_hosts_clock():
    def main(host):
        log(handlers.TimedRotatingFileHandler("log", "H", delay=True), 3, pause=3_700)

    assert sorted(files_after(main).values()) == [b"line 0\n", b"line 1\n", b"line 2\n"]


def test_it_sends_over_the_simulated_network():
    def main(host):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            log(handlers.SocketHandler(*listener.getsockname()), 1)
            with listener.accept()[0] as connection:
                assert b"line 0" in connection.recv(10_000, socket.MSG_WAITALL)

    files_after(main)
