import math
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dsim
from dsim.kernel import arithmetic
from dsim.kernel.streams import GENERATORS, Stream, mulberry32

# Outputs 1, 2 and 1,000 of the JavaScript function under Node.js, times 2**32.
MULBERRY32 = {
    0: (1144304738, 1416247, 1408654823),
    42: (2581720956, 1925393290, 2759564329),
    2**32 - 1: (3850105811, 813802916, 1702224771),
}
# Recorded traces depend on these.
PINNED = {
    "mt19937": (
        (0.014985625356116694, 287, [4, 5, 1]),
        (0.7178210707042346, -0.03348693187988665, 0.5533684727291189, 1033624107890),
    ),
    "mulberry32": (
        (0.3833588894922286, 496, [0, 5, 4]),
        (0.3150698639891389, -0.11360923031089809, 0.16971323061595656, 672415523136),
    ),
}


@pytest.mark.parametrize("state", MULBERRY32)
def test_mulberry32_agrees_with_javascript(state):
    draw = mulberry32(state)
    words = [draw() * 2**32 for _ in range(1000)]
    assert (words[0], words[1], words[-1]) == MULBERRY32[state]


@pytest.mark.parametrize("generator", GENERATORS)
def test_outputs_never_change(generator):
    rng = dsim.Simulation(1, generator=generator).rng("a")
    plain = rng.random(), rng.randint(1, 1000), rng.sample(range(9), 3)
    derived = rng.expovariate(2), rng.gauss(), rng.lognormvariate(0, 1), rng.getrandbits(40)
    assert (plain, derived) == PINNED[generator]


def test_draws_from_one_stream_move_no_other():
    quiet, busy = dsim.Simulation(3), dsim.Simulation(3)
    for _ in range(5):
        busy.rng("other").random()
        assert quiet.rng("a").random() == busy.rng("a").random()


def test_seed_sign_and_name_each_give_another_stream():
    streams = [Stream(5, "a"), Stream(-5, "a"), Stream(6, "a"), Stream(5, "b")]
    assert len({stream.random() for stream in streams}) == 4


@pytest.mark.parametrize("bounds", [(4,), (2, 5), (0, 10, 3), (10, 0, -3)])
def test_randrange_gives_exactly_the_range(bounds):
    rng = Stream(0, "a")
    assert {rng.randrange(*bounds) for _ in range(200)} == set(range(*bounds))


@pytest.mark.parametrize(
    ("method", "arguments", "mean", "deviation"),
    [
        ("expovariate", (2,), 0.5, 0.5),
        ("gauss", (3, 2), 3, 2),
        ("triangular", (0, 3, 0), 1, 0.5**0.5),
        ("chance", (0.2,), 0.2, 0.4),
        ("randint", (0, 2**70), 2**69, 2**70 / 12**0.5),
    ],
)
def test_distributions_have_their_moments(method, arguments, mean, deviation):
    draw = getattr(Stream(0, "a"), method)
    draws = [float(draw(*arguments)) for _ in range(5000)]
    assert statistics.fmean(draws) == pytest.approx(mean, rel=0.08)
    assert statistics.stdev(draws) == pytest.approx(deviation, rel=0.08)


def test_sets_are_refused_for_their_order():
    with pytest.raises(TypeError, match="sorted"):
        Stream(0, "a").choice({"x", "y"})


@given(st.floats(1e-300, 1e300))
def test_log_is_accurate(x):
    assert abs(arithmetic.log(x) - math.log(x)) <= 4 * math.ulp(math.log(x))


@given(st.floats(-700, 700))
def test_exp_is_accurate(x):
    assert abs(arithmetic.exp(x) - math.exp(x)) <= 4 * math.ulp(math.exp(x))
