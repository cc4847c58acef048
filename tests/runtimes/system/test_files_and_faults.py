"""What crashes and other faults do to a host's files, and what stays real."""

import asyncio
import errno
import fcntl
import importlib
import mmap
import os
import posix
import threading
import time
from pathlib import Path

import pytest

import dsim
from dsim import MS
from dsim_traces.errors import UsageError


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, data, mode="wb", *, flush=True, sync=True):
    with open(path, mode) as file:
        file.write(data)
        if flush:
            file.flush()
        if sync:
            os.fsync(file)


def sync_folder(path="."):
    folder = os.open(path, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def replace(data, *, syncs_folder=True, **how):
    write("state.new", data, **how)
    os.replace("state.new", "state")
    if syncs_folder:
        sync_folder()


def saver(save):
    def scenario(sim):
        acknowledged = [0]

        def main(host):
            state = Path("state").read_bytes() if os.path.exists("state") else b"0;"
            assert state.endswith(b";")
            assert int(state[:-1]) >= acknowledged[0]
            for number in range(int(state[:-1]) + 1, 10):
                save(b"%d;" % number)
                acknowledged[0] = number
                time.sleep(0.01)

        dsim.Network(sim).host("app", main)

    return scenario


def verdicts(scenario, seeds):
    return (dsim.run(scenario, seed=seed, faults="swarm").verdict for seed in range(seeds))


WRONG_WAYS = {
    "in place": lambda data: (write("state", data), sync_folder()),
    "no sync before the rename": lambda data: replace(data, sync=False),
    "no sync of the folder": lambda data: replace(data, syncs_folder=False),
    "no flush before the sync": lambda data: replace(data, flush=False),
    "no sync at all": lambda data: replace(data, sync=False, syncs_folder=False),
}


@pytest.mark.parametrize("way", WRONG_WAYS)
def test_default_faults_find_each_wrong_way_to_save(way):
    assert "violated" in verdicts(saver(WRONG_WAYS[way]), 200)


def test_the_right_way_to_save_is_never_flagged():
    assert set(verdicts(saver(replace), 100)) == {"ok"}


def run(main, faults=(), seed=0, **more):
    """Gives the result, and the host's files by their paths from here."""
    hosts = []
    result = dsim.run(
        lambda sim: hosts.append(dsim.Network(sim).host("a", main)),
        seed=seed,
        faults=list(faults),
        **more,
    )
    assert not result.violations
    return result, {os.path.relpath(path): data for path, data in hosts[0].disk.files().items()}


def left_by(fault, main, seeds=1):
    """Each different set of files that a fault leaves."""
    outcomes = (run(main, [f"at 1s {fault}"], seed)[1] for seed in range(seeds))
    return {tuple(files.items()) for files in outcomes}


def test_a_crash_loses_a_synced_file_whose_name_was_not_synced():
    def main(host):
        write("named", b"1")
        sync_folder()
        write("unnamed", b"2")

    assert left_by("crash a", main) == {(("named", b"1"),)}


def test_o_sync_and_os_sync_make_writes_durable():
    def main(host):
        write("first", b"1", sync=False)
        number = os.open("second", os.O_WRONLY | os.O_CREAT | os.O_SYNC)
        os.sync()
        os.write(number, b"2")

    assert left_by("crash a", main) == {(("first", b"1"), ("second", b"2"))}


def test_unsynced_writes_survive_in_any_order_across_files_and_in_order_within_a_sector():
    Path("x").touch()
    Path("y").touch()

    def main(host):
        for path, data in ("x", b"1"), ("x", b"2"), ("y", b"3"):
            write(path, data, "ab", sync=False)

    assert left_by("crash a keeping some unsynced writes", main, 80) == {
        (("x", x), ("y", y)) for x in (b"", b"1", b"12") for y in (b"", b"3")
    }


def test_a_rename_survives_whole_or_not_at_all():
    def main(host):
        write("a", b"1")
        sync_folder()
        os.mkdir("d")
        os.rename("a", "d/b")
        os.rename("d/b", "c")

    assert left_by("crash a keeping some unsynced writes", main, 40) == {
        ((path, b"1"),) for path in ("a", "d/b", "c")
    }


def test_a_kill_keeps_the_page_cache_and_loses_pythons_buffer():
    def main(host):
        if not os.path.exists("f"):
            with open("f", "wb") as file:
                file.write(b"flushed")
                file.flush()
                file.write(b" buffered")
                time.sleep(9)

    assert run(main, ["at 1s kill a for 1s"])[1] == {"f": b"flushed"}
    assert run(main, ["at 1s kill a for 1s", "at 3s crash a"])[1] == {}


def test_a_fault_that_waits_for_a_write_can_strike_between_two_calls():
    Path("f").touch()

    def main(host):
        time.sleep(0.1)
        number = os.open("f", os.O_WRONLY)
        os.write(number, b"head")
        os.write(number, b"body")

    plan = ["at 0s when a host writes, kill it"]
    assert {run(main, plan, seed)[1]["f"] for seed in range(15)} == {b"head", b"headbody"}


def test_a_host_sees_what_the_scenario_does_to_a_real_file():
    seen = []

    def main(host):
        for _ in range(2):
            seen.append(Path("f").read_text())
            time.sleep(1)

    def scenario(sim):
        Path("f").write_text("old")
        sim.timer(MS, lambda: Path("f").write_text("longer"))
        dsim.Network(sim).host("a", main)

    dsim.run(scenario)
    assert seen == ["old", "longer"]


def test_only_flushed_stores_to_a_map_are_sure_to_survive():
    Path("f").write_bytes(b"....")

    def main(host):
        with open("f", "r+b") as file:
            memory = mmap.mmap(file.fileno(), 0)
        memory[0:1] = b"a"
        memory.flush()
        memoryview(memory)[1] = ord("b")
        time.sleep(9)

    assert left_by("crash a", main) == {(("f", b"a..."),)}
    assert left_by("kill a", main) == {(("f", b"ab.."),)}


def test_a_full_disk_lets_a_file_be_emptied_and_not_written():
    Path("f").write_bytes(b"precious")

    def main(host):
        with pytest.raises(OSError, match="No space left"):
            write("f", b"new")
        time.sleep(2)
        write("g", b"later")

    result, files = run(main, ["at 0s fill the disk of a for 1s"])
    assert (files, result.stats["faults_hit"]) == ({"f": b"", "g": b"later"}, 1)


def test_a_sync_that_is_tried_again_succeeds_and_has_written_nothing():
    Path("f").touch()

    def main(host):
        number = os.open("f", os.O_WRONLY)
        os.write(number, b"data")
        with pytest.raises(OSError, match=os.strerror(errno.EIO)):
            os.fsync(number)
        time.sleep(0.5)
        os.fsync(number)

    for seed in range(4):
        plan = ["at 0s fail the syncs of a for 100ms", "at 1s crash a"]
        assert run(main, plan, seed)[1] == {"f": b""}


def test_a_record_that_is_not_the_last_write_can_be_torn():
    def logs_after(mode, seed):
        hosts = []

        def main(host):
            host.disk.append("log", "record")
            host.disk.write("meta", 1)
            yield host.sleep(2 * MS)

        def scenario(sim):
            hosts.append(dsim.Network(sim).host("a", main))
            sim.timer(MS, lambda: hosts[0].crash(mode))

        dsim.run(scenario, seed=seed)
        return tuple(hosts[0].disk.read("log", ()))

    assert {logs_after("tear", seed) for seed in range(10)} == {("record",)}
    assert {(), ("rec",), ("record",)} < {logs_after("scatter", seed) for seed in range(150)}


def test_a_crash_says_what_it_lost_and_names_no_real_folder(tmp_path):
    def hash_in(folder):
        folder.mkdir()
        main = lambda host: write(folder / "f", b"abc", sync=False)  # noqa: E731
        return run(main, ["at 1s crash a"], trace="t.jsonl")[0].hash

    assert hash_in(tmp_path / "one") == hash_in(tmp_path / "two")
    effects = [effect for step in dsim.read_trace("t.jsonl") for effect in step["effects"]]
    assert {"event": "file", "write": "f", "at": 0, "bytes": 3} in effects
    assert effects[-1]["changes"] == ["lost: create f", "lost: write 3 bytes to f at 0"]


def test_each_host_has_its_own_files_and_working_folder():
    seen = {}

    async def main(host):
        os.mkdir(host.name)
        os.chdir(host.name)
        await asyncio.to_thread(os.mkdir, "inner")
        began = host.now
        sync_folder()
        seen[host.name] = Path.cwd().name, os.listdir(".."), os.listdir(), host.now - began >= 200

    def scenario(sim):
        network = dsim.Network(sim)
        network.host("a", main)
        network.host("b", main)

    assert dsim.run(scenario).verdict == "ok"
    assert seen == {name: (name, [name], ["inner"], True) for name in "ab"}
    assert os.listdir() == []


def test_the_seed_decides_the_order_of_a_listing():
    orders = []

    def main(host):
        for name in "abc":
            os.mkdir(name)
        orders.append("".join(os.listdir()))

    for seed in (0, *range(10)):
        run(main, seed=seed)
    assert orders[0] == orders[1]
    assert len(set(orders)) > 2


def test_permissions_are_those_of_an_owner_who_is_not_root():
    def main(host):
        os.mkdir("d")
        write("d/f", b"")
        os.chmod("d/f", 0o400)
        os.chmod("d", 0o500)
        for attempt in lambda: write("d/f", b""), lambda: os.remove("d/f"):
            with pytest.raises(PermissionError):
                attempt()
        assert (os.access("d/f", os.R_OK), os.access("d/f", os.W_OK)) == (True, False)

    run(main)


@pytest.mark.parametrize(("locks", "totals"), [(False, {b"1", b"2"}), (True, {b"2"})])
def test_threads_race_on_a_file_unless_they_lock_it(locks, totals):
    Path("n").write_bytes(b"0")

    def add():
        with open("n", "r+b", buffering=0) as file:
            if locks:
                fcntl.flock(file, fcntl.LOCK_EX)
            os.pwrite(file.fileno(), b"%d" % (int(file.read()) + 1), 0)

    def main(host):
        for _ in range(2):
            threading.Thread(target=add).start()

    assert {run(main, seed=seed)[1]["n"] for seed in range(40)} == totals


def test_a_result_file_is_warned_of_unless_the_scenario_opened_it():
    result, _ = run(lambda host: Path("out.csv").write_text("1") and None)
    assert "a wrote out.csv to its simulated disk" in result.warnings[0]
    with open("out.csv", "w") as real:
        assert not run(lambda host: real.write("1") and None)[0].warnings
    assert Path("out.csv").read_text() == "1"


@pytest.mark.parametrize("name", ["app.log", "app.log.2", "app.pid"])
def test_a_file_that_is_no_result_is_not_warned_of(name):
    assert not run(lambda host: Path(name).write_text("1") and None)[0].warnings


@pytest.mark.parametrize("ending", ["crash", "violation"])
def test_an_unsynced_file_is_not_warned_of_after(ending):
    def main(host):
        Path("state").write_text("1")
        assert ending == "crash"
        host.sim.timer(MS, host.kill)

    result = dsim.run(lambda sim: dsim.Network(sim).host("a", main))
    assert (bool(result.violations), result.warnings) == (ending == "violation", ())


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_generator_changes_real_files_and_is_told_so(is_wrapped):
    def main(host):
        write("f", b"real", sync=False)
        yield host.sleep(1)

    result, _ = run((lambda host: main(host)) if is_wrapped else main)
    assert "changed a real file" in result.warnings[0]
    assert Path("f").read_bytes() == b"real"


@pytest.mark.parametrize(
    ("change", "name"),
    [(lambda: posix.remove("f"), "os.remove"), (lambda: os.mkfifo("p"), "os.mkfifo")],
)
def test_a_change_that_is_not_simulated_is_refused_by_name(change, name):
    Path("f").touch()
    with pytest.raises(UsageError, match=name):
        run(lambda host: change())
    assert os.listdir() == ["f"]


def test_importing_a_module_that_the_host_wrote_is_refused(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)

    def main(host):
        Path("made_up.py").write_text("")
        importlib.import_module("made_up")

    with pytest.raises(UsageError, match=r"Importing made_up\.py"):
        run(main)
