"""The hooks that pytest loads at every start. The rest is imported by the first marked test."""

from typing import TYPE_CHECKING, NoReturn

import pytest

from dsim.adapters import MARKER, REMARK

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_SETTINGS = {
    "seed": ("N", "Run only this seed of each dsim test."),
    "seeds": ("N", "Run N seeds of each dsim test, or with A..B the seeds A to B-1. Default: 100."),
    "out": ("DIR", "Where dsim tests keep the traces of failures. Default: failures."),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dsim", "deterministic simulation")
    for name, (metavar, text) in _SETTINGS.items():
        group.addoption(f"--dsim-{name}", metavar=metavar, help=text)
        parser.addini(f"dsim_{name}", text, default="")
    group.addoption("--dsim-replay", metavar="TRACE", help="Run only the run in this trace.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(seeds=100, options=None, faults='swarm', max_steps=10_000_000): "
        "run this test, which takes `sim`, as a scenario over many seeds.",
    )
    if config.getoption("dsim_replay") or any(
        config.getoption(f"dsim_{name}") or config.getini(f"dsim_{name}") for name in _SETTINGS
    ):
        from dsim.adapters.settings import Settings

        Settings.of(config)  # A mistake is refused once, and not by every test.


class _NotYet:
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a fixture cannot use sim.{name}, since each seed has a simulation of its own. "
            "Have the fixture return a function that takes sim, and call that in the test"
        )

    def __repr__(self) -> str:
        return "<one simulation for each seed>"


@pytest.fixture
def sim(request: pytest.FixtureRequest) -> object:
    """In a test marked `dsim`, the simulation of each seed in turn."""
    if request.node.get_closest_marker(MARKER) is None:
        pytest.fail(f"a test that takes sim needs @pytest.mark.{MARKER}", pytrace=False)
    return _NotYet()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    __tracebackhide__ = True
    if pyfuncitem.get_closest_marker(MARKER) is None:
        return None
    from dsim.adapters.seeded import run_marked

    return run_marked(pyfuncitem) or None


def pytest_terminal_summary(terminalreporter: "TerminalReporter") -> None:
    lines = [
        f"{report.nodeid}: {text}"
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, ())
        for name, text in getattr(report, "user_properties", ())
        if name == REMARK
    ]
    if lines:
        terminalreporter.section("dsim")
        for line in sorted(lines):
            terminalreporter.line(line)
