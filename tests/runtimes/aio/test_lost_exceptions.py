"""Exceptions that are caught, logged or never read, and code that handles them on purpose."""

import asyncio
import gc
import logging
import subprocess
import sys
import traceback
from contextlib import suppress
from functools import partial

import pytest
from aiohttp import ClientSession, web

import dsim

log = logging.getLogger("lost")
bound_early = log.exception
ASSERTION = ["no exception (AssertionError)"]


def run(**hosts):
    def scenario(sim):
        network = dsim.Network(sim)
        for name, function in hosts.items():
            network.host(name, function)

    return dsim.run(scenario)


def broken(result):
    return [violation.property for violation in result.violations]


def fail(kind=AssertionError):
    raise kind("the ledger is off")


async def fails(kind=AssertionError, after=0):
    await asyncio.sleep(after)
    fail(kind)


@pytest.fixture(params=["enabled", "level", "disabled", "filtered"])
def any_logging(request, monkeypatch):
    log.setLevel(logging.CRITICAL if request.param == "level" else logging.DEBUG)
    logging.disable(logging.CRITICAL if request.param == "disabled" else logging.NOTSET)
    monkeypatch.setattr(log, "filters", [lambda _: request.param != "filtered"])
    yield
    logging.disable(logging.NOTSET)
    log.setLevel(logging.NOTSET)


def catching(report, act=fail):
    async def main(host):
        try:
            act()
        except Exception as error:
            report(error)

    return main


@pytest.mark.usefixtures("any_logging")
@pytest.mark.parametrize(
    "report",
    [
        lambda error: log.exception("failed"),
        lambda error: bound_early("failed"),
        lambda error: log.debug("failed", exc_info=error),
        lambda error: log.log(logging.INFO, "failed", exc_info=sys.exc_info()),
        lambda error: logging.LoggerAdapter(log).exception("failed"),
        lambda error: log.warning("failed: %s", error),
        lambda error: log.warning(f"failed: {error}"),
        lambda error: log.error("failed"),
        lambda error: traceback.print_exc(),
        lambda error: print(traceback.format_exc()),
    ],
)
def test_an_assertion_that_is_caught_and_reported_is_a_violation(report):
    result = run(a=catching(report))
    assert broken(result) == ASSERTION
    assert "the ledger is off (caught on a" in result.violations[0].message
    assert "in fail" in result.violations[0].traceback


@pytest.mark.parametrize(
    ("link", "verdict"),
    [("group", "violated"), ("cause", "violated"), ("context", "violated"), ("none", "ok")],
)
def test_an_assertion_counts_wherever_the_traceback_would_show_it(link, verdict):
    def act():
        try:
            fail()
        except AssertionError as error:
            if link == "group":
                raise ExceptionGroup("", [KeyError(), ExceptionGroup("", [error])]) from None
            if link == "context":
                raise KeyError  # noqa: B904
            raise KeyError from (error if link == "cause" else None)

    assert run(a=catching(lambda _: log.exception("failed"), act)).verdict == verdict


def test_an_assertion_that_is_logged_and_raised_again_is_reported_once():
    def report(error):
        log.exception("failed")
        raise error

    [violation] = run(a=catching(report)).violations
    assert violation.message == "AssertionError: the ledger is off"


def test_an_assertion_that_the_code_expects_is_no_violation():
    async def main(host):
        with pytest.raises(AssertionError):
            await asyncio.gather(fails(), fails(after=1))
        await asyncio.gather(fails(), fails(after=1), return_exceptions=True)
        with pytest.raises(AssertionError):
            await asyncio.shield(fails())
        with pytest.raises(AssertionError):
            await asyncio.to_thread(fail)
        with pytest.raises(KeyError):
            await asyncio.gather(fails(KeyError), fails(KeyError, 1))
        task = asyncio.create_task(fails(after=2))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(task), 1)
        await asyncio.sleep(2)
        with pytest.raises(AssertionError):
            await task
        asyncio.gather(asyncio.sleep(1)).cancel()
        await catching(lambda error: log.info("rejected: %s", error))(host)
        await catching(lambda error: log.warning("trying again"))(host)

    result = run(a=main)
    assert (result.violations, result.warnings) == ((), ())


def test_an_assertion_that_the_caller_is_handling_is_not_the_runs():
    try:
        fail()
    except AssertionError:
        assert run(a=catching(lambda _: log.exception("failed"), lambda: fail(KeyError)))


def test_an_assertion_in_a_silenced_aiohttp_handler_is_a_violation(monkeypatch):
    monkeypatch.setattr(logging.getLogger("aiohttp.server"), "disabled", True)

    async def server(host):
        runner = web.ServerRunner(web.Server(lambda request: fails()))
        await runner.setup()
        await web.TCPSite(runner, "0.0.0.0", 80).start()

    async def client(host):
        await asyncio.sleep(1)
        async with ClientSession() as session:
            await session.get("http://server/")

    assert broken(run(server=server, client=client)) == ASSERTION


def bare_future(kind):
    future = asyncio.Future()
    future.set_exception(kind())
    return future


def given_up_shield(kind):
    asyncio.get_running_loop().call_later(1, asyncio.shield(fails(kind, 1)).cancel)


UNREAD = [
    lambda kind: asyncio.gather(fails(kind), asyncio.sleep(0)),
    lambda kind: asyncio.shield(asyncio.gather(fails(kind))),
    lambda kind: asyncio.shield(fails(kind)),
    lambda kind: asyncio.get_running_loop().run_in_executor(None, fail, kind),
    lambda kind: asyncio.Task(fails(kind)),
    bare_future,
    given_up_shield,
]


@pytest.mark.parametrize("start", UNREAD)
@pytest.mark.parametrize("then", ["drop", "keep", "collect", "keep and collect", "crash"])
def test_an_exception_in_a_future_that_nobody_reads_is_a_violation(start, then):
    kept = []

    async def main(host):
        kept.append(start(KeyError))
        if then in ("drop", "collect"):
            kept.clear()
        await asyncio.sleep(2)
        if "collect" in then:
            gc.collect(0)
        if then == "crash":
            host.crash()

    assert broken(run(a=main)) == ["no exception (KeyError)"]


def test_a_gather_that_has_failed_already_hides_no_later_assertion():
    async def main(host):
        with suppress(ConnectionError):
            await asyncio.gather(fails(ConnectionError), fails(after=1))

    assert broken(run(a=main)) == ASSERTION


@pytest.mark.parametrize(
    "start",
    [
        *UNREAD,
        lambda kind: asyncio.create_task(fails(kind)),
        lambda kind: asyncio.get_running_loop().call_soon(fail, kind),
    ],
)
def test_an_exception_handler_is_told_of_everything_and_excuses_all_but_an_assertion(start):
    def with_handler(kind):
        async def main(host):
            asyncio.get_running_loop().set_exception_handler(
                lambda _, context: told.append(type(context["exception"]))
            )
            start(kind)

        return run(a=main)

    told = []
    assert with_handler(KeyError)
    assert told == [KeyError]
    assert broken(with_handler(AssertionError)) == ASSERTION


def test_a_caught_refusal_makes_the_run_unknown_and_names_the_line():
    def start():
        subprocess.run(["true"])

    result = run(a=catching(lambda _: log.exception("failed"), start))
    [reason] = result.warnings
    assert result.verdict == "unknown"
    assert f"on a, at test_lost_exceptions.py line {start.__code__.co_firstlineno + 1}," in reason
    assert "subprocess" in reason


def test_a_refusal_inside_a_framework_names_the_function_that_it_was_to_call():
    framework = {"__name__": "framework", "subprocess": subprocess}
    source = (
        "async def dispatch(call):\n    try: subprocess.run(['true'])\n    except Exception: pass\n"
    )
    exec(compile(source, "site-packages/framework.py", "exec"), framework)
    result = run(a=lambda host: framework["dispatch"](partial(print, fail)))
    assert result.verdict == "unknown"
    assert "for fail() at test_lost_exceptions.py line" in result.warnings[0]


@pytest.mark.parametrize(("folder", "verdict"), [("site-packages", "ok"), ("own", "unknown")])
def test_only_a_library_may_probe_while_it_is_imported(folder, verdict, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "prober.py").write_text(
        "import contextlib, subprocess\n"
        "with contextlib.suppress(Exception):\n"
        "    subprocess.run(['true'])\n"
    )
    monkeypatch.syspath_prepend(tmp_path / folder)

    async def main(host):
        __import__("prober")

    assert run(a=main).verdict == verdict
    del sys.modules["prober"]


def test_a_run_inside_a_running_loop_is_the_same_and_leaves_that_loop_working():
    async def main(host):
        await asyncio.gather(asyncio.sleep(1), asyncio.sleep(2))

    async def notebook():
        task = asyncio.current_task()
        result = run(a=main)
        assert asyncio.current_task() is task
        await asyncio.create_task(asyncio.sleep(0))
        return result

    inside = asyncio.run(notebook())
    assert (inside.verdict, inside.hash) == ("ok", run(a=main).hash)
