import asyncio
import os
import time
from contextlib import closing, suppress

import pytest

import dsim
from dsim.patching.refusals import refusing


def poll_the_clock():
    while time.monotonic() < 1:
        pass


def start_a_real_loop():
    with closing(asyncio.sleep(1)) as sleep:
        asyncio.run(sleep)


@pytest.mark.parametrize("where", ["set-up", "generator", "coroutine"])
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (poll_the_clock, "waits for the clock"),
        (start_a_real_loop, "asyncio.run()"),
        (lambda: os.execv("", [""]), "os.execv()"),
        (refusing("mmap.mmap()", "Read the file"), "mmap.mmap() was refused"),
    ],
)
def test_refusal_that_is_caught_makes_the_run_unknown(monkeypatch, call, words, where):
    if (call, where) == (start_a_real_loop, "coroutine"):
        pytest.skip("asyncio itself refuses that, as it does for real")
    monkeypatch.setattr("dsim.patching.clocks._MAX_READINGS_PER_STEP", 100)

    def attempt():
        with suppress(Exception):
            call()

    def generator(host):
        attempt()
        yield host.sim.timeout(1)

    async def coroutine(host):
        attempt()

    def scenario(sim):
        if where == "set-up":
            attempt()
        else:
            dsim.Network(sim).host("a", generator if where == "generator" else coroutine)

    result = dsim.run(scenario)
    assert result.verdict == "unknown"
    assert words in result.warnings[0]
