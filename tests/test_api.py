"""Holds docs/api.md to the code, and the manual's links to its pages."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import dsim

ROOT = Path(__file__).parent.parent
API = (ROOT / "docs/api.md").read_text("utf-8")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "traces/golden/README.md"]
OWNERS = {
    "dsim.Simulation": dsim.Simulation,
    "dsim.Network": dsim.Network,
    "dsim.Host": dsim.Host,
    "Recording a live system": dsim.Recorder,
}


def documented_calls():
    for section in API.split("\n## ")[1:]:
        owner = OWNERS.get(section.partition("\n")[0])
        for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE):
            for name, parameters in re.findall(r"`([\w.]+)\((.*?)\)`", cell):
                module, _, last = name.rpartition(".")
                home = importlib.import_module(module) if module else owner
                function = getattr(home, last, None) or getattr(dsim, last)
                if function is not dsim.Refuse:  # An exception has no signature.
                    yield pytest.param(function, parameters, id=name)


@pytest.mark.parametrize(("function", "parameters"), list(documented_calls()))
def test_a_call_has_the_parameters_that_are_listed_and_no_others(function, parameters):
    listed = re.findall(r"(?:^|, )\**(\w+)", parameters)
    assert listed == [name for name in inspect.signature(function).parameters if name != "self"]


@pytest.mark.parametrize(
    "package", ["dsim", "dsim.consensus", "dsim.netcode", "dsim.adapters.strategies", "dsim_verify"]
)
def test_every_exported_name_exists_and_is_listed(package):
    module = importlib.import_module(package)
    for name in module.__all__:
        assert hasattr(module, name)
        assert re.search(rf"[.`]{name}\b", API), name


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_manual_lists_every_page():
    contents = (ROOT / "docs/README.md").read_text("utf-8")
    unlisted = [page.name for page in ROOT.glob("docs/*.md") if f"({page.name})" not in contents]
    assert unlisted == ["README.md"]
