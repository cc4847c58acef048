import ctypes.util
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

import dsim

CALLS = {
    "subprocess.Popen": lambda: subprocess.run([sys.executable, "-c", ""], check=True),
    "os.system": lambda: os.system("true"),
    "multiprocessing.Process": lambda: multiprocessing.get_context("spawn").Process().start(),
    "multiprocessing.Pool": lambda: multiprocessing.Pool(1),
    "ProcessPoolExecutor": ProcessPoolExecutor,
}


def kinds_of_host(call):
    def plain(host):
        call()

    def generator(host):
        yield host.sleep(dsim.MS)
        call()

    async def coroutine(host):
        call()

    def on_host(function):
        def scenario(sim):
            dsim.Network(sim).host("a", function)

        return scenario

    return map(on_host, (plain, generator, coroutine))


@pytest.mark.parametrize("name", CALLS)
def test_every_kind_of_host_is_refused_a_process_by_name(name):
    for scenario in kinds_of_host(CALLS[name]):
        with pytest.raises(dsim.UsageError, match=f"{name}.* would leave the simulation"):
            dsim.run(scenario)


def test_a_probe_of_the_machine_gets_the_real_answer():
    found = []
    for scenario in kinds_of_host(lambda: found.append(ctypes.util.find_library("c"))):
        dsim.run(scenario).assert_ok()
    assert found == [ctypes.util.find_library("c")] * 3


def test_a_library_with_its_own_sockets_can_be_imported_and_not_used(tmp_path, monkeypatch):
    (tmp_path / "pyodbc.py").write_text("def connect():\n    return 'real'\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        for scenario in kinds_of_host(lambda: __import__("pyodbc").connect()):
            with pytest.raises(dsim.UsageError, match=r"pyodbc\.connect"):
                dsim.run(scenario)
        assert __import__("pyodbc").connect() == "real"
    finally:
        sys.modules.pop("pyodbc", None)
