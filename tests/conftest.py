import gc
import json
import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass

import pytest
from hypothesis import settings

from browser import tabs, visit  # noqa: F401
from dsim.cli.main import dispatch
from dsim.patching.lingering import many_runs

# Many tests start processes, and each would compile dsim anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A full collection goes through every test and library, and frees little. Young ones stay frequent,
# since a run lists the young objects many times.
gc.set_threshold(2_000, 10, 100)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def _as_one_search(request):
    """A lone run visits every class in the process, and the suite imports very many.

    The tests of patching do without this, since they check that a lone run leaves nothing behind.
    """
    with nullcontext() if request.path.parent.name == "patching" else many_runs():
        yield


@pytest.fixture(scope="module", autouse=True)
def _short_import_path(tmp_path_factory):
    """Loading a scenario leaves its folder on the path, and hundreds of them slow every import."""
    yield
    temporary = f"{tmp_path_factory.getbasetemp()}{os.sep}"
    for folder in [each for each in sys.path if str(each).startswith(temporary)]:
        sys.path.remove(folder)
        sys.path_importer_cache.pop(folder, None)


@pytest.fixture
def quick_sessions(monkeypatch):
    """For pytest within a test. At its end it would search the whole suite's memory."""
    monkeypatch.setattr("_pytest.unraisableexception.gc_collect_harder", lambda _: gc.collect(1))


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a dsim command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = dispatch([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return call
