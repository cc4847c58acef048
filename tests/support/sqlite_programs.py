"""Uses of sqlite3 with the same results in every schedule. Each runs in an empty folder."""

import shutil
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def attempt(function, *arguments):
    try:
        result = function(*arguments)
    except (sqlite3.Error, TypeError, ValueError, KeyError) as error:
        return type(error).__name__, getattr(error, "sqlite_errorname", None)
    return result.fetchall() if isinstance(result, sqlite3.Cursor) else result


def with_table(name="a.db", mode="delete", **options):
    db = sqlite3.connect(name, **options)
    db.executescript(f"pragma journal_mode={mode}; create table t(n); insert into t values (1);")
    return db


def names():
    return sorted(path.name for path in Path().iterdir())


def rows(db):
    return db.execute("select * from t").fetchall()


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(attempt(function)))
    thread.start()
    thread.join()
    return results[0]


@program
def journal_modes_and_their_files():
    for mode in ("delete", "truncate", "persist", "memory", "off", "wal"):
        with closing(with_table(f"{mode}.db", mode)) as db:
            db.execute("insert into t values (2)")
            yield names()
            db.commit()
            yield rows(db), names()
    yield {path.name: path.stat().st_size for path in Path().iterdir()}


@program
def transactions():
    db = with_table()
    with db:
        db.executemany("insert into t values (?)", ((n,) for n in range(3)))
    try:
        with db:
            db.execute("delete from t")
            raise KeyError
    except KeyError:
        yield rows(db), db.in_transaction
    db.executescript("begin; savepoint s; delete from t; rollback to s; insert into t values (9)")
    yield rows(db)
    db.close()
    yield attempt(rows, db), rows(sqlite3.connect("a.db"))


@program
def a_busy_timeout_is_not_used_where_it_could_deadlock():
    one, other = with_table(), sqlite3.connect("a.db", timeout=600)
    other.executescript("begin; select * from t")
    one.execute("insert into t values (2)")
    began = time.monotonic()
    yield attempt(other.execute, "insert into t values (3)"), time.monotonic() - began < 300


@program
def a_writer_waits_for_another():
    db = with_table(timeout=60)
    db.execute("insert into t values (2)")

    def write():
        with closing(sqlite3.connect("a.db", timeout=60)) as other, other:
            other.execute("insert into t values (3)")

    thread = threading.Thread(target=write)
    thread.start()
    time.sleep(0.01)
    db.commit()
    thread.join()
    yield rows(db)


@program
def threads_share_a_connection():
    db = with_table(check_same_thread=False, isolation_level=None, cached_statements=0)

    def write():
        for _ in range(3):
            db.execute("update t set n = n + 1")
            next(db.execute("select * from sqlite_master, (select 1 union select 2)"))

    threads = [threading.Thread(target=write) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    yield rows(db)


@program
def a_connection_belongs_to_its_thread():
    db = with_table()
    cursor = db.execute("select * from t")
    for use in (db.cursor, db.commit, db.close, cursor.fetchall, cursor.__next__, db.interrupt):
        yield in_thread(use)


@program
def factories():
    class Counting(sqlite3.Cursor):
        def execute(self, *arguments):
            self.was_used = True
            return super().execute(*arguments)

    class Own(sqlite3.Connection):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.row_factory = sqlite3.Row

    db = with_table(factory=Own)
    cursor = db.cursor(Counting).execute("select * from t")
    yield type(db).__name__, [dict(row) for row in cursor], cursor.was_used
    direct = sqlite3.Connection(Path("a.db"))
    yield type(direct) is sqlite3.Connection, rows(direct)


@program
def names_and_uris():
    for name in ("a b?#%41.db", b"bytes.db", Path("path.db").resolve(), "", ":memory:", "é.db"):
        yield rows(with_table(name))
    read_only = sqlite3.connect("file:path.db?mode=ro", uri=True)
    yield rows(read_only), attempt(read_only.execute, "delete from t")
    yield Path(read_only.execute("pragma database_list").fetchone()[2]) == Path("path.db").resolve()
    yield attempt(lambda: sqlite3.connect("file:missing.db?mode=rw", uri=True))
    yield rows(with_table("file:b.db?vfs=unix-none#rest", uri=True))
    shared = "file:shared?mode=memory&cache=shared"
    with closing(with_table(shared, uri=True)), closing(sqlite3.connect(shared, uri=True)) as other:
        yield rows(other)
    yield names()


@program
def bad_input():
    Path("text").write_text("not a database " * 100)
    yield attempt(sqlite3.connect("text").execute, "select * from sqlite_master")
    for name in ("no/folder.db", ".", "a\0b", 3, None):
        yield attempt(sqlite3.connect, name)
    yield attempt(sqlite3.connect), attempt(sqlite3.connect, "a.db", "long")


@program
def attach_vacuum_and_temporary_tables():
    db = with_table()
    db.executescript(
        "attach 'b.db' as b; create table b.u(n); create temp table big(n); pragma cache_size=1;"
        "pragma temp.cache_size=1;"
        "begin; insert into u values (2); insert into t values (zeroblob(50000)); commit;"
        "insert into big select * from t; delete from t where n != 1; vacuum; vacuum into 'c.db'"
    )
    yield attempt(db.execute, "select length(n) from big")
    yield attempt(sqlite3.connect("b.db").execute, "select * from u"), rows(sqlite3.connect("c.db"))
    yield {path.name: path.stat().st_size for path in Path().iterdir()}


@program
def a_backup_waits_for_a_writer():
    db, steps = with_table(timeout=0), []
    writer = sqlite3.connect("a.db", check_same_thread=False)
    writer.executescript("begin exclusive; insert into t values (2)")
    thread = threading.Timer(0.01, writer.commit)
    thread.start()
    with closing(sqlite3.connect("copy.db")) as copy:
        db.backup(copy, pages=1, sleep=0.005, progress=lambda *step: steps.append(step))
    thread.join()
    yield rows(sqlite3.connect("copy.db")), steps[-1]


@program
def functions_that_c_calls_back():
    db = with_table()
    db.create_function("slow", 1, lambda n: time.sleep(0.001) or n + rows(db)[0][0])
    db.create_function("broken", 0, lambda: 1 / 0)
    db.create_collation("back", lambda a, b: (a < b) - (a > b))
    yield attempt(db.execute, "select slow(2)"), attempt(db.execute, "select broken()")
    yield attempt(db.execute, "select * from (values ('a'), ('b')) order by 1 collate back")


@program
def blobs_and_dumps():
    db = with_table(isolation_level=None)
    db.execute("update t set n = zeroblob(4)")
    with db.blobopen("t", "n", 1) as blob:
        blob.write(b"ab")
        blob[3] = 33
        yield blob[:], len(blob)
    copy = sqlite3.connect(":memory:")
    copy.deserialize(db.serialize())
    yield list(copy.iterdump())


@program
def the_database_is_a_file():
    db = with_table()
    shutil.copy("a.db", "b.db")
    yield Path("a.db").read_bytes()[:15], rows(sqlite3.connect("b.db"))
    Path("a.db").unlink()
    yield rows(db), attempt(db.execute, "delete from t"), attempt(rows, sqlite3.connect("a.db"))
