import pytest

import dsim

SEEN = set()
LIMITS = {"most": 3}


def remember(key):
    if len(SEEN) < LIMITS["most"]:
        SEEN.add(key)


def plain(host):
    remember(host.name)


async def coroutine(host):
    remember(host.name)


def warnings_of(function, crashes):
    def scenario(sim):
        SEEN.clear()
        host = dsim.Network(sim).host("a", function)
        if crashes:
            sim.timer(dsim.SECOND, host.restart)

    return [text for text in dsim.run(scenario).warnings if "outlived" in text]


@pytest.mark.parametrize("function", [plain, coroutine, lambda host: coroutine(host)])
def test_a_changed_global_that_outlives_a_crash_is_named(function):
    (warning,) = warnings_of(function, crashes=True)
    assert "`SEEN` in test_surviving_globals.py" in warning
    assert not warnings_of(function, crashes=False)
