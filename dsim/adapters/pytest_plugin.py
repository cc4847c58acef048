"""The hooks that pytest loads at every start. The rest is imported by the first test for dsim."""

from typing import TYPE_CHECKING, NoReturn

import pytest

from dsim.adapters import MARKER, REMARK, SEEDS, SHARED

if TYPE_CHECKING:
    from _pytest.terminal import TerminalReporter

_TESTS_NAMED = 5
_ORDINARY = "dsim-ordinary"
_SETTINGS = {
    "seed": ("N", "Run only this seed of each dsim test."),
    "seeds": ("N", "Run N seeds of each dsim test, or with A..B the seeds A to B-1. Default: 100."),
    "out": ("DIR", "Where dsim tests keep the traces of failures. Default: failures."),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dsim", "deterministic simulation")
    group.addoption(
        "--dsim", action="store_true", help="Run every test under seeds, with simulated threads."
    )
    for name, (metavar, text) in _SETTINGS.items():
        group.addoption(f"--dsim-{name}", metavar=metavar, help=text)
        parser.addini(f"dsim_{name}", text, default="")
    group.addoption("--dsim-replay", metavar="TRACE", help="Run only the run in this trace.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(seeds=100, options=None, faults='swarm', max_steps=10_000_000): "
        "run this test under many seeds. If it takes `sim`, it is a scenario.",
    )
    if config.getoption("dsim_replay") or any(
        config.getoption(f"dsim_{name}") or config.getini(f"dsim_{name}") for name in _SETTINGS
    ):
        from dsim.adapters.settings import Settings

        Settings.of(config)  # A mistake is refused once, and not by every test.


@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    if config.getoption("dsim") or any(item.get_closest_marker(MARKER) for item in session.items):
        from dsim.adapters.selection import is_asked_for

        if any(map(is_asked_for, session.items)) and not config.pluginmanager.has_plugin(_ORDINARY):
            from dsim.adapters.ordinary import OrdinaryTests

            config.pluginmanager.register(OrdinaryTests(), _ORDINARY)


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
    from dsim.adapters.selection import is_scenario

    if not is_scenario(pyfuncitem):
        return None
    from dsim.adapters.marked import run_marked

    run_marked(pyfuncitem)
    return True


def pytest_terminal_summary(terminalreporter: "TerminalReporter") -> None:
    properties = [
        (report.nodeid, name, value)
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, ())
        for name, value in getattr(report, "user_properties", ())
    ]
    remarks: dict[str, list[str]] = {}
    for test, text in sorted((test, text) for test, name, text in properties if name == REMARK):
        remarks.setdefault(text, []).append(test)
    lines = sorted(
        f"{who}: {text}"
        for text, tests in remarks.items()
        for who in (
            tests if len(tests) <= _TESTS_NAMED else [f"{tests[0]} and {len(tests) - 1:,} more"]
        )
    )
    if seeds := [count for _, name, count in properties if name == SEEDS]:
        shared = {
            each for _, name, names in properties if name == SHARED for each in names.split(", ")
        }
        fixtures = f"; the fixtures {', '.join(sorted(shared))}" if shared else ""
        lines += [
            f"{len(seeds):,} test{'s' * (len(seeds) > 1)} passed in simulation, "
            f"in {sum(seeds):,} run{'s' * (sum(seeds) > 1)}.",
            f"Shared by all seeds: modules and their globals{fixtures}.",
        ]
    if lines:
        terminalreporter.section("dsim")
        for line in lines:
            terminalreporter.line(line)
