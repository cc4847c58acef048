"""An object that outlives its process and closes its descriptor harms no other file."""

import fcntl
import os

import dsim


class Log:
    def __init__(self):
        self.number = os.open("log", os.O_WRONLY | os.O_CREAT)

    def __del__(self):
        os.close(self.number)


def test_closing_after_the_run_leaves_real_files_open(tmp_path):
    kept = []
    dsim.run(lambda sim: dsim.Network(sim).host("a", lambda host: kept.append(Log()))).assert_ok()
    with (tmp_path / "real").open("w") as file:
        # This is the number that a process with many open files would be given next.
        real = fcntl.fcntl(file, fcntl.F_DUPFD, kept[0].number)
    kept.clear()
    assert os.write(real, b"x") == 1
    os.close(real)


def test_closing_in_a_later_boot_or_run_leaves_its_files_open():
    kept, written = {}, []

    def main(host):
        kept["log"] = Log()
        written.append(os.write(kept["log"].number, b"x"))

    def scenario(sim):
        sim.timer(dsim.SECOND, dsim.Network(sim).host("a", main).restart)

    assert dsim.run(scenario).hash == dsim.run(scenario).hash
    assert written == [1] * 4


def test_closing_a_range_closes_only_the_hosts_own(tmp_path):
    def main(host):
        number = os.open("log", os.O_WRONLY | os.O_CREAT)
        os.closerange(real.fileno(), real.fileno() + 1)
        os.closerange(number, number + 1)
        assert os.open("log", os.O_RDONLY) == number

    with (tmp_path / "real").open("wb", buffering=0) as real:
        dsim.run(lambda sim: dsim.Network(sim).host("a", main)).assert_ok()
        assert real.write(b"x") == 1
