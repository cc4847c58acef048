import os
from pathlib import Path

import pytest

import dsim

psutil = pytest.importorskip("psutil")


def on_hosts(function, names="a"):
    results = []

    def scenario(sim):
        network = dsim.Network(sim)
        for name in names:
            network.host(name, lambda host: results.append(function()))

    dsim.run(scenario).assert_ok()
    return results


def figures():
    me = psutil.Process()
    own = me.memory_info(), me.cpu_times(), me.io_counters(), me.num_ctx_switches(), me.uids()
    return *own, psutil.virtual_memory(), psutil.cpu_times(), psutil.net_io_counters(nowrap=False)


def test_psutil_finds_each_hosts_own_process():
    def look():
        me = psutil.Process()
        return me.pid == os.getpid(), me.ppid() == os.getppid(), me.is_running(), me.num_threads()

    assert on_hosts(look, "ab") == [(True, True, True, 1)] * 2


def test_psutil_gives_the_same_figures_in_every_run_and_the_same_kinds_as_on_linux():
    first = on_hosts(figures)
    assert on_hosts(figures) == first
    assert list(map(type, first[0])) == list(map(type, figures()))
    assert first[0][0].rss == 64 * 2**20


def test_a_host_does_not_see_the_process_of_another():
    seen = on_hosts(lambda: Path(f"/proc/{os.getpid() - 1}/stat").exists(), "ab")
    assert seen == [False, False]


def test_the_figures_cannot_be_written():
    def write():
        with pytest.raises(PermissionError):
            Path("/proc/meminfo").write_text("")

    on_hosts(write)
