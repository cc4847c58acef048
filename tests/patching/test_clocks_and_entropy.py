import email.utils
import importlib
import logging
import os
import random
import secrets
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from time import monotonic as imported_early

import pytest

import dsim
from dsim import SECOND


def seen_by(function, seed=0):
    seen = []

    def scenario(sim):
        def process():
            yield sim.timeout(2 * SECOND)
            seen.append(function())

        sim.process(process())

    result = dsim.run(scenario, seed=seed)
    assert result.verdict == "ok", result.violations
    return seen[0], result


@pytest.mark.parametrize(
    "draw",
    [
        lambda: random.random(),
        lambda: uuid.uuid4(),
        lambda: uuid.uuid1(),
        lambda: os.urandom(9),
        lambda: secrets.token_hex(),
        lambda: random.Random().random(),
        lambda: random.seed() or random.random(),
        lambda: random.SystemRandom().random(),
        lambda: tempfile.mktemp(),
        lambda: getattr(uuid, "uuid6", uuid.uuid4)(),
        lambda: getattr(uuid, "uuid7", uuid.uuid4)(),
        lambda: pytest.importorskip("numpy.random").default_rng().random(),
    ],
)
def test_chance_follows_the_seed(draw):
    assert seen_by(draw, 1)[0] == seen_by(draw, 1)[0] != seen_by(draw, 2)[0]


def test_clocks_show_simulated_time():
    def read():
        return time.monotonic(), imported_early(), time.perf_counter_ns(), time.gmtime()[:6]

    assert seen_by(read)[0] == (2, 2, 2 * 10**9, (2030, 1, 1, 0, 0, 2))


def test_a_hosts_time_of_day_is_its_own_clocks():
    seen = []

    def server(host):
        before = time.time()
        host.set_clock(offset=-5 * SECOND)
        seen.append((time.time() - before, time.monotonic()))
        yield host.receive()

    dsim.run(lambda sim: dsim.Network(sim).host("a", server))
    assert seen == [(-5, 0)]


def test_all_is_put_back_even_after_an_error():
    def state():
        return time.time, os.urandom, imported_early, uuid.uuid1, random.getstate()

    def scenario(sim):
        random.random()
        raise RuntimeError

    before = state()
    with pytest.raises(dsim.UsageError):
        dsim.run(scenario)
    assert state() == before


def test_a_run_is_in_utc_and_the_zone_is_put_back(monkeypatch):
    def read():
        local = datetime.fromtimestamp(time.time())
        return (
            (time.strftime("%H:%M %Z"), time.ctime(), time.asctime(), time.localtime().tm_hour),
            (time.mktime(time.gmtime()) - time.time(), time.timezone, time.tzname[0]),
            local.astimezone().isoformat(),
        )

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        seen = seen_by(read)[0]
        after = os.environ["TZ"], time.timezone, time.localtime(0).tm_hour
    time.tzset()
    day = "Tue Jan  1 00:00:02 2030"
    assert seen == (("00:00 UTC", day, day, 0), (0, 0, "UTC"), "2030-01-01T00:00:02+00:00")
    assert after == ("IST-5:30", -19800, 5)


def test_other_threads_keep_the_real_clock():
    def ask_another_thread():
        seen = []
        thread = threading.Thread(target=lambda: seen.append(time.time()))
        thread.start()
        thread.join()
        return seen[0]

    before = time.time()
    assert before <= seen_by(ask_another_thread)[0] <= time.time()


def test_sleep_is_reported_and_does_not_block():
    assert "time.sleep() returned at once" in seen_by(lambda: time.sleep(3600))[1].warnings[0]


def test_waiting_for_the_clock_in_a_loop_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr("dsim.patching.clocks._MAX_READINGS_PER_STEP", 1_000)

    def wait():
        while time.monotonic() < 3:
            pass

    with pytest.raises(dsim.UsageError, match="waits for the clock"):
        seen_by(wait)


@dataclass
class Stamped:
    at: float = field(default_factory=time.time)
    clock = time.monotonic


def read(clock=time.monotonic, *, other=time.perf_counter):
    return clock(), other()


def test_copies_in_defaults_and_classes_follow_the_run_and_are_put_back():
    def readings():
        return Stamped().at - time.time(), Stamped().clock(), read()

    assert seen_by(readings)[0] == (0, 2, (2, 2))
    assert (read.__defaults__, Stamped.clock) == ((time.monotonic,), time.monotonic)


def test_a_generator_with_no_seed_moves_no_other_draw():
    def draw():
        random.Random()
        tempfile.mktemp()
        return os.urandom(8), random.random()

    assert seen_by(draw)[0] == seen_by(lambda: (os.urandom(8), random.random()))[0]


@dataclass
class Dated:
    at: datetime = field(default_factory=datetime.now)


def test_dates_show_simulated_time():
    def read():
        return (
            {datetime.now(), datetime.utcnow(), datetime.today(), Dated().at},
            datetime.now(timezone(timedelta(hours=-1))).isoformat(),
            date.today(),
            email.utils.formatdate(usegmt=True),
            logging.makeLogRecord({}).created,
            time.clock_gettime(time.CLOCK_REALTIME),
            (time.clock_gettime_ns(time.CLOCK_MONOTONIC), os.times().elapsed),
        )

    now = datetime(2030, 1, 1, 0, 0, 2)
    stamp = now.replace(tzinfo=UTC).timestamp()
    assert seen_by(read)[0] == (
        *({now}, "2029-12-31T23:00:02-01:00", now.date(), "Tue, 01 Jan 2030 00:00:02 GMT"),
        *(stamp, stamp, (2 * 10**9, 2)),
    )
    assert now != Dated().at <= datetime.now()


def test_processor_time_passes_by_work_and_not_by_waiting():
    def burn():
        began = time.thread_time()
        while time.process_time() < began + 0.01:
            pass
        return time.process_time()

    assert 0.01 < seen_by(burn)[0] == seen_by(burn)[0] < 0.02


LIBRARY = """
import time
class Cache:
    clock = staticmethod(time.monotonic)
    def __init__(self, timer=time.monotonic):
        self.timer = timer
"""


class Timed:
    def __init__(self):
        self.timer = time.monotonic


MADE_AT_IMPORT = Timed()


def test_clocks_that_a_library_keeps_follow_the_run_that_imports_it_and_later_ones(
    tmp_path, monkeypatch
):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "expiring.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(folder)

    def read():
        cache = importlib.import_module("expiring").Cache()
        return cache.timer(), cache.clock(), MADE_AT_IMPORT.timer()

    assert seen_by(read)[0] == seen_by(read)[0] == (2, 2, 2)
    cache = sys.modules.pop("expiring").Cache()
    assert cache.timer is cache.clock is MADE_AT_IMPORT.timer is time.monotonic
