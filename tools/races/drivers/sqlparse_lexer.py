"""Two threads make a process's first calls of sqlparse, and one gets a lexer with no keywords."""

from concurrent.futures import ThreadPoolExecutor

import sqlparse
from sqlparse.lexer import Lexer

# A library is imported once for all seeds, so its lexer is put back as a new process has it.
for name in "_default_intance", "_default_instance":
    setattr(Lexer, name, None)


def kind_of(statement):
    return sqlparse.parse(statement)[0].get_type()


with ThreadPoolExecutor(2) as pool:
    assert list(pool.map(kind_of, ["select 1", "select 2"])) == ["SELECT", "SELECT"]
