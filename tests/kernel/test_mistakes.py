from pathlib import Path

import pytest

MODEL = """import dsim
def model(sim):
    dsim.Network(sim).host("server", node)
{}
"""

MISTAKES = [
    ("def node(host, peers):\n yield", "must take the host and nothing else", 3),
    ("def node(host):\n yield host.send('server', {1})", "use sorted", 5),
    ("async def node(host):\n host.send('server', object())", "cannot be recorded", 5),
    ("def node(host):\n yield host.send('sever', 1)", "Did you mean server?", 5),
    ("async def node(host):\n host.send('sever', 1)", "Did you mean server?", 5),
    ("def node(host):\n yield 5", "sim.timeout", 5),
    ("def node(host):\n yield host.receive", "Call it", 5),
    ("def node(host):\n yield node(host)", "yield from", 5),
    ("async def node(host):\n await host.send('server', 1)", "without `await`", 5),
    ("def node(host):\n who, what = host.receive()\n yield", "not waited for", 5),
    ("async def node(host):\n who, what = host.receive()", "not waited for", 5),
    ("def node(host):\n while True:\n  host.receive(timeout=5)\n yield", "not waited for", 6),
    ("async def node(host):\n while True:\n  host.receive()", "not waited for", 6),
    ("async def node(me):\n await me.send('server', 1)", "without `await`", 5),
]


def run(cli, code, *flags):
    Path("model.py").write_text(MODEL.format(code))
    return cli("run", "model.py:model", *flags)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(("code", "advice", "line"), MISTAKES)
def test_a_mistake_is_status_2_with_advice_and_the_line(cli, monkeypatch, code, advice, line):
    monkeypatch.setattr("dsim.world.host._RECEIVES_PER_CHECK", 100)
    done = run(cli, code)
    assert done.status == 2
    assert advice in done.err
    assert f'"model.py", line {line}' in done.err


@pytest.mark.parametrize("body", ["pass", "assert host.receive(timeout=5) is None"])
def test_a_function_that_does_not_yield_is_no_mistake(cli, body):
    assert run(cli, f"def node(host):\n {body}").status == 0


def test_a_plain_function_that_polls_for_ever_is_unknown_at_the_limit_of_steps(cli):
    done = run(cli, "def node(host):\n while True:\n  host.receive(timeout=5)", "--max-steps", 200)
    assert done.status == 3
    assert "limit of 200 steps. End it with sim.stop()" in done.out


@pytest.mark.parametrize(
    "code",
    [
        "def node(host):\n yield host.send(None, 'to a leader that is not known yet')",
        "def node(host):\n who, what = yield host.receive(timeout=5)",
    ],
)
def test_what_a_seed_could_cause_stays_a_violation(cli, code):
    assert run(cli, code).status == 1


@pytest.mark.parametrize(
    "wait",
    [
        "yield host.sleep(0.5)",
        "half = 0.5; yield host.sleep(half)",
        "yield host.sim.timeout(1 / 2)",
        "yield host.receive(timeout=[0.5][0])",
    ],
)
def test_a_delay_that_looks_like_seconds_gets_one_warning_however_it_is_written(cli, wait):
    done = run(cli, f"def node(host):\n {wait}\n yield host.sleep(1.5 * dsim.MS)")
    assert (done.status, done.out.count("500 * dsim.MS")) == (0, 1)
    assert "line 5" in done.out


def test_a_comment_does_not_turn_a_bug_into_a_mistake(cli):
    assert run(cli, "async def node(host):\n await None  # host.send(...)").status == 1


def test_an_error_in_a_flag_shows_no_line_of_the_standard_library(cli):
    done = cli("run", "raft", "--heartbeat", "0ms")
    assert (done.status, "heartbeat" in done.err, "File" in done.err) == (2, True, False)


def test_computed_delays_that_are_all_tiny_get_a_warning(cli):
    code = "def node(host):\n yield host.sleep(host.sim.rng('a').uniform(0.1, 0.3) {})"
    done = run(cli, code.format(""))
    assert (done.status, "If they are seconds" in done.out) == (0, True)
    assert "seconds" not in run(cli, code.format("* dsim.MS")).out


@pytest.mark.parametrize(
    "call",
    [
        "sim.always('p', later)",
        "sim.always('p', lambda: (x for x in [False]))",
        "sim.eventually('p', later)",
        "sim.sometimes('p', (x for x in [False]))",
        "sim.timer(1, later)",
    ],
)
def test_a_predicate_or_callback_that_would_never_run_is_refused(cli, call):
    Path("model.py").write_text(f"async def later():\n return False\ndef model(sim):\n {call}")
    done = cli("run", "model.py:model")
    assert (done.status, "which nothing runs" in done.err) == (2, True)
