"""Tells ordinary tests that are to be simulated from scenarios, and from tests to leave alone."""

import inspect

import pytest

from dsim.adapters import MARKER


def is_scenario(item: pytest.Function) -> bool:
    if not _takes_sim(item.obj):
        return False
    # Without the marker, `sim` may be a fixture of the user's own.
    definitions = item._fixtureinfo.name2fixturedefs.get("sim", ())
    is_ours = any(each.func.__module__.startswith("dsim.") for each in definitions[-1:])
    return is_ours or item.get_closest_marker(MARKER) is not None


def is_asked_for(item: pytest.Item) -> bool:
    """Whether it is an ordinary test that the flag or a marker selects."""
    if isinstance(item, pytest.Function) and (
        is_scenario(item) or "dsim_trace" in item.fixturenames
    ):
        return False
    return item.config.getoption("dsim") or any(
        node is item or not _holds_scenarios(getattr(node, "obj", None))
        for node, _ in item.iter_markers_with_node(MARKER)
    )


def obstacle(item: pytest.Item) -> str | None:
    """Why the test cannot be simulated, if so."""
    if not isinstance(item, pytest.Function):
        return "it is not a Python function"
    if hasattr(item.obj, "hypothesis"):
        return "Hypothesis runs it. With @given, leave the marker out and call dsim.run(...)"
    backend = item.callspec.params.get("anyio_backend") if hasattr(item, "callspec") else None
    if (backend[0] if isinstance(backend, tuple) else backend) == "trio":
        return "it runs on Trio"
    return None


def _takes_sim(test: object) -> bool:
    return callable(test) and "sim" in inspect.signature(test).parameters


def _holds_scenarios(holder: object) -> bool:
    """A marker on such a class or module is meant for those alone, whichever tests are selected."""
    return any(
        _holds_scenarios(member)
        if inspect.isclass(member) and name.startswith("Test") and member is not holder
        else name.startswith("test") and inspect.isfunction(member) and _takes_sim(member)
        for name, member in inspect.getmembers_static(holder)
    )
