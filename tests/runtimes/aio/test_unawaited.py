"""Results and coroutines that nothing awaits."""

import asyncio
from contextlib import suppress
from functools import partial

import pytest

import dsim

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(params=["async host", "asyncio.run"])
def run(request):
    def run(program):
        async def main(host):
            await program()
            await asyncio.sleep(5)

        function = main if request.param == "async host" else lambda host: asyncio.run(main(host))
        return dsim.run(lambda sim: dsim.Network(sim).host("a", function))

    return run


async def fails(kind=AssertionError, after=0):
    await asyncio.sleep(after)
    raise kind("the ledger is off")


@pytest.mark.parametrize("is_kept", [False, True])
@pytest.mark.parametrize("is_nested", [False, True])
def test_an_assert_among_results_that_nothing_awaits_is_a_violation(run, is_kept, is_nested):
    kept = []

    async def program():
        child = asyncio.gather(fails()) if is_nested else fails()
        gather = asyncio.gather(child, return_exceptions=True)
        kept.append(is_kept and gather)

    [violation] = run(program).violations
    assert "in a gather on a, which nothing awaited" in violation.message


@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize(
    "wrap", [lambda it: it, asyncio.shield, partial(asyncio.wait_for, timeout=9)]
)
def test_an_assert_among_results_that_are_awaited_is_the_programs_to_judge(run, delay, wrap):
    async def program():
        gather = asyncio.gather(fails(after=1), return_exceptions=True)
        await asyncio.sleep(delay)
        [error] = await wrap(gather)
        assert isinstance(error, AssertionError)

    assert run(program).verdict == "ok"


@pytest.mark.parametrize(("kind", "warnings"), [(KeyError, 1), (OSError, 0)])
def test_a_mistake_under_a_gather_that_has_raised_is_a_warning(run, kind, warnings):
    async def program():
        with suppress(OSError):
            await asyncio.gather(fails(OSError), fails(kind, after=1))

    result = run(program)
    assert result.verdict == "ok"
    assert sum(kind.__name__ in warning for warning in result.warnings) == warnings


@pytest.mark.parametrize("callback", [fails, partial(fails), lambda: fails()])
def test_an_async_function_as_a_callback_is_unknown(run, callback):
    async def program():
        asyncio.get_running_loop().call_later(1, callback)

    result = run(program)
    assert result.verdict == "unknown"
    assert "fails(), which never ran" in result.warnings[0]


def test_a_forgotten_await_is_a_warning(run):
    async def program():
        fails()

    assert run(program).warnings == ("The coroutine fails() on a was never awaited",)


def test_a_task_that_is_cancelled_before_it_starts_is_no_mistake(run):
    async def program():
        asyncio.ensure_future(asyncio.wait_for(fails(), 1)).cancel()

    assert run(program).verdict == "ok"
