import gc
import logging
import shutil
import time
import weakref
from pathlib import Path

import dsim


class Thing:
    pass


def run_host(function):
    def scenario(sim):
        dsim.Network(sim).host("a", lambda host: function())
        sim.timer(dsim.SECOND, sim.stop)

    dsim.run(scenario).assert_ok()


def test_a_hosts_finalizer_does_not_remove_a_real_folder_after_the_run(tmp_path):
    kept = [Thing()]
    Path(tmp_path, "data").mkdir()

    def main():
        weakref.finalize(kept[0], shutil.rmtree, tmp_path / "data")
        time.sleep(5)

    run_host(main)
    kept.clear()
    gc.collect()
    assert Path(tmp_path, "data").exists()


def test_a_process_that_exits_calls_its_own_finalizers_newest_first():
    thing, called = Thing(), []
    real = weakref.finalize(thing, called.append, "real")

    def main():
        weakref.finalize(thing, called.append, "first")
        weakref.finalize(thing, called.append, "second")
        weakref.finalize(thing, called.append, "not at exit").atexit = False

    run_host(main)
    assert called == ["second", "first"]
    assert real.alive


def test_a_thread_that_is_unwound_after_the_run_logs_nothing(caplog):
    def main():
        logging.getLogger("app").warning("running")
        try:
            time.sleep(5)
        except BaseException:
            logging.getLogger("app").critical("unwound")

    run_host(main)
    assert caplog.messages == ["running"]
