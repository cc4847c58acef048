import math
import re
from pathlib import Path

import dsim
from dsim_traces.records import Note

SOURCE = Path(dsim.__file__).parent


def test_a_timer_with_no_name_opens_no_step():
    sim, fired = dsim.Simulation(), []
    sim.engine.timer(sim.engine.root, 5, None, lambda: fired.append(sim.now))
    sim.run()
    assert (fired, sim.engine.log.count) == ([5], 1)


def test_the_next_time_leaves_out_cancelled_timers():
    sim = dsim.Simulation()
    first, second = sim.timer(5, print), sim.timer(9, print)
    first.cancel()
    assert sim.engine.next_time() == 9
    second.cancel()
    assert sim.engine.next_time() == math.inf


def test_every_hook_of_a_boot_runs_when_it_ends():
    engine, ran = dsim.Simulation().engine, []
    boot = engine.new_boot("a")
    boot.on_end += [lambda: ran.append(1), lambda: ran.append(2)]
    engine.end_boot(boot)
    assert ran == [1, 2]


def test_a_clean_up_runs_after_the_run_and_cannot_change_its_hash():
    ran = []

    def scenario(sim):
        sim.engine.clean_ups.append(lambda: ran.append(sim.emit("late")))

    assert dsim.run(scenario).hash == dsim.run(lambda sim: None).hash
    assert len(ran) == 1


def test_a_note_reaches_the_trace(tmp_path):
    dsim.run(lambda sim: sim.engine.note(Note("hello", "INFO", "app")), trace=tmp_path / "t.jsonl")
    assert "hello" in (tmp_path / "t.jsonl").read_text()


def test_only_the_kernel_sets_the_engines_state():
    setting = re.compile(
        r"engine\.(boot|root|now|error|started|advancing|log\.(count|current|digest))"
        r"(, [\w.]+)* [-+|]?= "
    )
    outside = [path for path in SOURCE.rglob("*.py") if path.parent.name != "kernel"]
    assert [path for path in outside if setting.search(path.read_text("utf-8"))] == []
