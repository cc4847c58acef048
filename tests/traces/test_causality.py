from hypothesis import given
from hypothesis import strategies as st

from dsim_traces.causality import causal_past, with_payloads
from sample_traces import step

PLACES = [{}, {"node": "a"}, {"node": "b"}, {"node": "a", "process": "p"}, {"process": "a"}]


def actor(one):
    return next(((key, one[key]) for key in ("node", "process") if key in one), None)


def obvious_past(steps, number):
    last = steps[number - 1]
    earlier = [one["step"] for one in steps[: number - 1] if actor(one) == actor(last) is not None]
    parents = {last["cause"], *earlier[-1:]} - {0}
    return {number}.union(*(obvious_past(steps, parent) for parent in parents))


@given(st.lists(st.tuples(st.integers(0, 99), st.sampled_from(PLACES)), min_size=1, max_size=12))
def test_the_past_is_the_closure_of_causes_and_earlier_steps_in_the_same_place(drawn):
    steps = [step(n, 0, cause % n, "wake", **place) for n, (cause, place) in enumerate(drawn, 1)]
    found = [one["step"] for one, _ in causal_past(with_payloads(steps), len(steps))]
    assert found == sorted(obvious_past(steps, len(steps)))
