"""Runs the manual of an earlier release on today's code, to show that its programs still work.

.venv/bin/python tools/check_old_manual.py OLD_CHECKOUT [PYTEST_FLAGS]

Each page runs as in tests/test_docs.py, with the old docs/examples and golden files. Only the exit
statuses are compared, since the wording of the output may change between releases.
"""

import argparse
import importlib
import os
import sys
from pathlib import Path

import pytest

_TESTS = Path(__file__).resolve().parent.parent / "tests"


class OldManual:
    """A pytest plug-in that points the manual's test at another checkout."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def pytest_sessionstart(self) -> None:
        docs = importlib.import_module("test_docs")
        check = docs.check_command
        docs.ROOT = self.root
        docs.check_command = lambda cli, command, *_shown: check(cli, command)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        pages = [self.root / "README.md", *sorted(self.root.glob("docs/**/*.md"))]
        metafunc.parametrize("page", pages, ids=[page.name for page in pages])

    def pytest_configure(self, config: pytest.Config) -> None:
        config.pluginmanager.import_plugin("conftest")
        config.pluginmanager.import_plugin("test_docs")


def test_the_old_page_ends_as_it_shows(page, run_page):
    sys.modules["test_docs"].test_the_page_does_what_it_shows(page, run_page)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path, help="the folder of the earlier release")
    arguments, flags = parser.parse_known_args()
    if not (arguments.checkout / "docs").is_dir():
        parser.error(f"{arguments.checkout} has no docs folder")
    sys.path.append(os.fspath(_TESTS))
    return pytest.main([__file__, *flags], plugins=[OldManual(arguments.checkout.resolve())])


if __name__ == "__main__":
    sys.exit(main())
