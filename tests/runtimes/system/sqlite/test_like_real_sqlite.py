import os
import sqlite3
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dsim
from sqlite_programs import PROGRAMS, attempt, names, with_table

STATEMENTS = [
    *("begin", "begin immediate", "begin exclusive", "commit", "rollback", "select * from t"),
    *("insert into t values (2)", "update t set n = n + 1", "pragma wal_checkpoint(truncate)"),
    *("pragma journal_mode=wal", "pragma journal_mode=delete", "reconnect"),
]


def check_both_ways(program, folder, seeds):
    results = []

    def scenario(sim):
        dsim.Network(sim).host("app", lambda host: results.append(list(program())))

    before = Path.cwd()
    os.chdir(folder)
    try:
        for seed in seeds:
            dsim.run(scenario, seed=seed).assert_ok()
        assert not list(folder.iterdir())
        assert results == [list(program())] * len(seeds)
    finally:
        os.chdir(before)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_does_what_it_does_for_real(program, tmp_path_factory):
    check_both_ways(program, tmp_path_factory.mktemp("sql"), range(3))


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    mode=st.sampled_from(["delete", "wal"]),
    steps=st.lists(st.tuples(st.integers(0, 2), st.sampled_from(STATEMENTS)), min_size=15),
)
def test_connections_lock_each_other_out_as_they_do_for_real(tmp_path_factory, mode, steps):
    def connect():
        return sqlite3.connect("a.db", timeout=0, isolation_level=None)

    def program():
        with_table(mode=mode).close()
        connections = [connect() for _ in range(3)]
        for number, statement in steps:
            if statement == "reconnect":
                connections[number].close()
                connections[number] = connect()
            else:
                yield attempt(connections[number].execute, statement)
            yield names()

    check_both_ways(program, tmp_path_factory.mktemp("sql"), [0])
