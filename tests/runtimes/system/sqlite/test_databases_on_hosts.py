import asyncio
import gc
import sqlite3
import threading
import time
from pathlib import Path

import pytest

import dsim
from sqlite_programs import attempt, rows, with_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*functions, prepare=lambda sim, host: None, **options):
    def scenario(sim):
        network = dsim.Network(sim)
        hosts = [network.host(f"n{n}", function) for n, function in enumerate(functions)]
        prepare(sim, hosts[0])

    return dsim.run(scenario, **options)


def crashing(disk, latest_us):
    def prepare(sim, host):
        sim.timer(
            sim.rng("crash").randint(0, latest_us), lambda: (host.crash(disk), host.restart())
        )

    return prepare


def after_a_crash(seed, disk, pragmas):
    """How many commits had returned, and how many are found whole."""
    boots, committed, found = [], [], []

    def main(host):
        boots.append(None)
        Path("data").mkdir(exist_ok=True)
        db = sqlite3.connect("data/a.db")
        db.executescript(f"{pragmas}; create table if not exists t(n, filler)")
        if len(boots) > 1:
            assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
            found.append(len(rows(db)) / 2)
            return
        while True:
            with db:
                for _ in range(2):
                    db.execute("insert into t values (?, zeroblob(3000))", [len(committed)])
                    time.sleep(0.0005)
            committed.append(None)

    run(main, prepare=crashing(disk, 50 * dsim.MS), seed=seed).assert_ok()
    return len(committed), found[0]


@pytest.mark.parametrize("mode", ["delete", "truncate", "persist", "wal"])
def test_a_crash_keeps_exactly_what_was_committed(mode):
    disks = ["lose", "keep", "tear"] * 5
    results = [after_a_crash(*case, f"pragma journal_mode={mode}") for case in enumerate(disks)]
    # The one more is a commit that the crash kept from returning.
    assert all(found in (committed, committed + 1) for committed, found in results)
    assert any(committed > 2 for committed, _ in results)
    assert not list(Path().iterdir())


def test_commits_that_the_program_chose_not_to_sync_can_be_lost():
    pragmas = "pragma journal_mode=wal; pragma synchronous=normal"
    results = [after_a_crash(seed, "lose", pragmas) for seed in range(5)]
    assert any(found < committed for committed, found in results)


def test_every_kind_of_host_has_a_database_of_its_own():
    found = []

    def plain(host):
        db = sqlite3.connect("a.db")
        db.executescript("create table if not exists t(n); insert into t values (1)")
        found.append((host.name, len(rows(db))))
        db.execute("insert into t values ('never committed')")
        return db

    def generator(host):
        db = plain(host)
        yield host.receive()
        db.commit()

    async def coroutine(host):
        db = plain(host)
        await asyncio.sleep(9)
        db.commit()

    def blocking(host):
        db = plain(host)
        time.sleep(9)
        db.commit()

    run(blocking, generator, coroutine, faults=["at 1s crash n0 n1 n2 for 1s"]).assert_ok()
    assert sorted(found) == [(f"n{n}", count) for n in range(3) for count in (1, 2)]
    gc.collect()
    assert not list(Path().iterdir())


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_a_real_database_is_read_and_never_changed(mode):
    real, kept = with_table(mode=mode), []
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def main(host):
        kept.append(db := sqlite3.connect("a.db"))
        db.executescript("insert into t values (2); begin immediate")
        assert rows(db) == [(1,), (2,)]

    run(main).assert_ok()
    with pytest.raises(sqlite3.OperationalError):
        kept[0].executescript("insert into t values (3)")
    kept.pop().close()
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert rows(real) == [(1,)]


def test_a_busy_timeout_passes_in_virtual_time():
    def main(host):
        db, other = with_table(), sqlite3.connect("a.db", timeout=0)
        other.execute("pragma busy_timeout=30000")
        db.execute("begin exclusive")
        began = time.monotonic()
        assert attempt(rows, other) == ("OperationalError", "SQLITE_BUSY")
        assert 30 <= time.monotonic() - began < 31

    run(main).assert_ok()


def test_random_numbers_and_the_time_follow_the_run():
    def draws(seed):
        found = []

        def main(host):
            time.sleep(61)
            query = "select random(), randomblob(4), current_timestamp"
            found.extend(sqlite3.connect(":memory:").execute(query))

        run(main, seed=seed).assert_ok()
        return found[0]

    assert draws(1) == draws(1) != draws(2)
    assert draws(1)[2] == "2030-01-01 00:01:01"


def test_a_thread_can_lose_its_turn_between_statements():
    def main(host):
        db = with_table(":memory:", check_same_thread=False)

        def add():
            db.execute("update t set n = ?", [rows(db)[0][0] + 1])

        thread = threading.Thread(target=add)
        thread.start()
        add()
        thread.join()
        assert rows(db) == [(3,)]

    assert {run(main, seed=seed).verdict for seed in range(20)} == {"ok", "violated"}


def test_a_commit_shows_in_the_trace_and_sets_off_a_trigger():
    plan = ["at 0s when a host writes, crash it for 10ms"]
    run(lambda host: with_table().close(), faults=plan, trace="run.jsonl").assert_ok()
    text = Path("run.jsonl").read_text()
    assert text.index('"sync":"a.db"') > text.index('"event":"crash"')


def test_a_connection_that_no_host_opened_works_on_its_real_file_with_a_warning():
    real, memory = with_table(), with_table(":memory:")
    assert not run(lambda host: rows(memory)).warnings
    result = run(lambda host: real.executescript("delete from t"))
    result.assert_ok()
    assert ["gets no faults" in warning for warning in result.warnings] == [True]
    assert rows(real) == []


def test_a_connection_from_before_a_crash_is_refused():
    kept = []

    def main(host):
        kept.append(kept[0] if kept else with_table())
        rows(kept[0])

    with pytest.raises(dsim.UsageError, match="from before a crash"):
        run(main, faults=["at 1s crash n0 for 1s"])


def test_sqlite3_is_put_back_after_a_run():
    before = dict(vars(sqlite3.Connection)), sqlite3.Cursor.__flags__ & 1 << 8
    run(lambda host: with_table().close()).assert_ok()
    assert (dict(vars(sqlite3.Connection)), sqlite3.Cursor.__flags__ & 1 << 8) == before
    with_table().close()
    assert Path("a.db").exists()


@pytest.mark.parametrize(
    ("fault", "error"),
    [("fill the disk of n0", "SQLITE_FULL"), ("fail the syncs of n0", "SQLITE_IOERR_FSYNC")],
)
def test_a_fault_of_the_disk_fails_a_commit_and_no_more(fault, error):
    def main(host):
        db = with_table(isolation_level=None)
        time.sleep(1.5)
        assert attempt(db.execute, "insert into t values (2)") == ("OperationalError", error)
        time.sleep(1)
        db.execute("insert into t values (3)")
        assert rows(db) == [(1,), (3,)]

    run(main, faults=[f"at 1s {fault} for 1s"]).assert_ok()
