"""Each copy of a user's game behaves as it would in a process of its own."""

import operator
import runpy
import textwrap

import pytest

import dsim
import dsim.netcode

GAME = """
import dataclasses, enum, functools, itertools, operator, random
NAMES = ("orc", "elf", "imp", "bat", "rat")
class Unit:
    def __init__(self, name): self.name = name
class Named(Unit):
    def __hash__(self): return hash(self.name)
@dataclasses.dataclass(frozen=True)
class Frozen:
    name: object
{top}
class Game:
    def __init__(self, players, seed):
        self.x = 0
        {init}
    def step(self, inputs):
        {step}
    def save(self): return self.x
    def restore(self, saved): self.x = saved
    def state(self): return {{"body": {{"x": self.x}}}}
"""
WITH_IDS = """
@dataclasses.dataclass
class Rock:
    id: int = dataclasses.field(default_factory=itertools.count().__next__)
"""
WITH_A_LOCK = "import threading; POOL = Unit(0); POOL.lock = threading.Lock()"


@pytest.fixture
def play(tmp_path):
    def run(step, top="", init="pass", kind=dsim.netcode.lockstep, **options):
        path = tmp_path / "game.py"
        path.write_text(GAME.format(top=textwrap.dedent(top), init=init, step=step))
        scenario = kind(runpy.run_path(str(path))["Game"])
        first, second = (
            dsim.run(scenario, options={"duration": "120ms", **options}) for _ in range(2)
        )
        assert first.hash == second.hash
        return first

    return run


@pytest.mark.parametrize(
    ("top", "init", "step"),
    [
        ("", "random.seed(seed)", "self.x += random.random()"),
        ("from random import seed as s, randint", "s(seed)", "self.x += randint(0, 99)"),
        ("random.seed(4)", "pass", "self.x += random.random()"),
        ("roll = random.Random(4).random", "pass", "self.x += roll()"),
        ("count = 0", "pass", "global count; count += 1; self.x = count"),
        ("", "global late; late = []", "late.append(1); self.x = len(late)"),
        ("IDS = itertools.count()", "pass", "self.x = next(IDS)"),
        ("new_id = itertools.count(5, -2).__next__", "pass", "self.x = new_id()"),
        (WITH_IDS, "pass", "self.x = Rock().id"),
        (WITH_A_LOCK, "pass", "with POOL.lock: self.x = POOL.name = POOL.name + 1"),
        ("Unit.made = 0", "pass", "Unit.made += 1; self.x = Unit.made"),
        ("def log(seen=[]): seen.append(1); return len(seen)", "pass", "self.x = log()"),
        ("@functools.cache\ndef w(): return []", "pass", "w().append(1); self.x = len(w())"),
        ("", "pass", "self.x = sorted(set(NAMES)) + [sum(len(n) for n in set(NAMES))]"),
        ("", "pass", "self.x = [f.name for f in {Frozen(n) for n in range(9)}] + list({3, 99})"),
        ("", "pass", "self.x = len(functools.reduce(operator.or_, [{'a'}], set(NAMES)))"),
        ("def join(s): return len(s)", "pass", "self.x = join(set(NAMES))"),
    ],
)
def test_a_game_that_is_correct_in_real_processes_passes(play, top, init, step):
    result = play(step, top, init)
    assert (result.verdict, result.warnings) == ("ok", ())


def test_a_variable_that_cannot_be_copied_is_named(play):
    (warning,) = play("self.x = IDS is None", "IDS = (n for n in range(99))").warnings
    assert warning.startswith("All peers share the global IDS")


@pytest.mark.parametrize(
    "step",
    [
        "for name in set(NAMES): self.x = name",
        "self.x = list({'a', 'b'})",
        "self.x = set(NAMES).pop()",
        "self.x = []; self.x[:] = set(NAMES)",
        "self.x = list(itertools.chain.from_iterable([set(NAMES)]))",
        "made = {}; made.update({(name, 1) for name in NAMES}); self.x = list(made)",
        "self.x = ''.join(dict.fromkeys(NAMES).keys() - {'orc'})",
        "self.x = min(set(NAMES), key=len)",
        "self.x, *_ = frozenset((name, 1) for name in NAMES)",
        "self.x = [unit.name for unit in set(map(Unit, range(3)))]",
        "self.x = [unit.name for unit in set(map(Named, NAMES))]",
        "self.x = next(iter(set(map(Frozen, NAMES)))).name",
    ],
)
def test_a_game_that_depends_on_the_order_of_a_set_falls_out_of_sync(play, step):
    assert "goes through a set at game.py line 17" in play(step).violations[0].message


@pytest.mark.parametrize("topology", ["p2p", "relay"])
def test_two_players_go_through_every_pair_in_opposite_orders(play, topology):
    step = "self.x = ''.join(next(iter({f'a{n}', f'b{n}'}))[0] for n in range(20))"
    one, other = play(step, topology=topology).violations[0].details["values"].values()
    assert all(map(operator.ne, one, other))


@pytest.mark.parametrize(
    ("top", "step"),
    [("", "self.x = random.random()"), ("RNG = random.Random()", "self.x = RNG.random()")],
)
def test_a_game_that_draws_without_a_seed_falls_out_of_sync(play, top, step):
    assert play(step, top).violations[0].details["frame"] == 1


def test_a_server_and_its_clients_may_list_bodies_in_different_orders():
    class Herd:
        def __init__(self, players, seed):
            self.at = {name: [float(ord(name))] for name in set("abc")}

        def step(self, inputs): ...
        def save(self): ...
        def restore(self, saved): ...

        def state(self):
            return {name: {"at": at} for name, at in self.at.items()}

        def set_state(self, state):
            self.at = {name: body["at"] for name, body in state.items()}

    assert dsim.run(dsim.netcode.authoritative(Herd), options={"duration": "300ms"}).verdict == "ok"
