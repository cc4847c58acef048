from typing import Annotated, Literal

import pytest

import dsim
from dsim.kernel.scenario import Scenario


def tunable(
    sim,
    nodes: Annotated[int, dsim.Option("Servers.", min=1, max=9)] = 3,
    wait: dsim.Duration = dsim.SECOND,
    mode: Literal["fast", "safe"] = "safe",
    limit: int | None = 5,
    rate=0.5,
    loud=False,
    label="x",
    sizes=(1, 2),
):
    pass


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("nodes", "9", 9),
        ("wait", "250ms", 250_000),
        ("mode", "fast", "fast"),
        ("limit", "none", None),
        ("rate", "1", 1.0),
        ("loud", "true", True),
        ("label", "12", "12"),
        ("sizes", "[3]", (3,)),
    ],
)
def test_text_becomes_the_type_of_the_parameter(name, text, value):
    assert repr(Scenario.of(tunable).resolve({name: text})[name]) == repr(value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": 0}, "--nodes must be at least 1"),
        ({"nodes": "10"}, "at most 9"),
        ({"nodes": True}, "a whole number"),
        ({"wait": "soon"}, "--wait"),
        ({"mode": "slow"}, "one of fast, safe"),
        ({"rate": "nan"}, "a number"),
        ({"loud": "maybe"}, "true or false"),
        ({"node": 1}, "Did you mean nodes"),
    ],
)
def test_a_bad_option_is_refused_by_name(options, message):
    with pytest.raises(dsim.UsageError, match=message):
        dsim.run(tunable, options=options)


def test_a_parameter_without_a_default_is_required():
    with pytest.raises(dsim.UsageError, match="needs a value for --queue-size"):
        dsim.run(lambda sim, queue_size: None)
