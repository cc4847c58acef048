"""Runs what the manual shows, page by page, in a folder that holds docs/ and traces/golden/.

In a `console` block each `$` line is run. It must exit 0, or N if it ends in `# exit N`, and the
lines under it must appear in its output, where `...` stands for anything. A `python` block is run,
after the page's earlier ones. A block with `title="NAME"` is saved under that name instead.
"""

import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from dsim.cli import flags
from dsim.runs import hash_seed

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Their scripts go through no set of strings, so each command can do without a process of its own.
ANY_HASH_SEED = ("maelstrom.md", "scripts.md")

BLOCK = re.compile(r"^( *)(`{3,})(\w*)([^\n]*)\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
# A regression test that passes prints the same after 100 nearby schedules as after 2,000.
PYTEST = """
import sys, pytest
class FewSchedules:
    def pytest_configure(self):
        from dsim.search import rerun
        rerun.MOST_SCHEDULES = 100
unused = ["-pno:xdist", "-pno:anyio", "-pno:asyncio"]
sys.exit(pytest.main([*unused, *sys.argv[1:]], [FewSchedules()]))
"""
PROGRAMS = {"python": [sys.executable], "pytest": [sys.executable, "-c", PYTEST]}


@pytest.fixture
def run_page(cli, capsys, monkeypatch):
    """Runs a page's text, and forgets the modules that its examples define."""
    folder = Path.cwd()
    monkeypatch.syspath_prepend(folder)
    # In an empty folder Hypothesis would parse all of dsim again, for its cache of constants.
    monkeypatch.setenv("HYPOTHESIS_STORAGE_DIRECTORY", str(ROOT / ".hypothesis"))
    module = ModuleType("manual_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def run(text):
        for _, _, language, attributes, indented in BLOCK.findall(text):
            body = textwrap.dedent(indented)
            if title := re.search(r'title="([^"]+)"', attributes):
                Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(title[1]).write_text(body, "utf-8")
            elif language == "python":
                exec(compile(body, "<manual>", "exec"), vars(module))
                capsys.readouterr()
            elif language == "console":
                for entry in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                    check_command(cli, *entry.splitlines())

    yield run
    for name, loaded in list(sys.modules.items()):
        if Path(getattr(loaded, "__file__", None) or "/").is_relative_to(folder):
            del sys.modules[name]


def expanded(word):
    """As a shell does with `*`, for a trace whose name holds a seed that varies."""
    is_pattern = word.startswith("failures/") and "*" in word
    return sorted(map(str, Path().glob(word))) if is_pattern else [word]


def check_command(cli, command, *shown):
    program, *words = shlex.split(command, comments=True)
    arguments = [each for word in words for each in expanded(word)]
    if program in ("dsim", "tools/run"):
        done = cli(*arguments)
        status, output = done.status, done.out + done.err
    else:
        assert program in PROGRAMS, f"`{command}` is not run by the tests: put it in an sh block"
        done = subprocess.run([*PROGRAMS[program], *arguments], capture_output=True, text=True)
        status, output = done.returncode, done.stdout + done.stderr
    expected = re.search(r"# exit (\d+)\s*$", command)
    assert status == (int(expected[1]) if expected else 0), f"`{command}` exits {status}:\n{output}"
    for line in shown:
        pattern = ".*".join(map(re.escape, line.strip().split("...")))
        assert re.search(pattern, output), f"`{command}` does not print {line!r}:\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_page_does_what_it_shows(page, run_page, monkeypatch):
    if page.name in ANY_HASH_SEED:
        for module in hash_seed, flags:
            monkeypatch.setattr(module, "needs_new_process", lambda _: False)
    for folder in ("docs", "traces/golden"):
        if (ROOT / folder).exists():
            shutil.copytree(ROOT / folder, folder)
    run_page(page.read_text("utf-8"))


@pytest.mark.parametrize(
    "block",
    [
        "console\n$ dsim show missing",
        "console\n$ dsim --version  # exit 1",
        "console\n$ tools/run --version\ndsim ... beta",
        "console\n$ ls",
        "python\nassert 1 == 2",
    ],
)
def test_a_page_that_is_wrong_fails(block, run_page):
    with pytest.raises(AssertionError):
        run_page(f"```{block}\n```\n")
