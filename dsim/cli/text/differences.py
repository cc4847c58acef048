"""How a difference between two runs reads: the step on each side, then field by field."""

from collections.abc import Iterable

from dsim.cli.text.traces import step_lines
from dsim.cli.text.values import value_text
from dsim_traces.difference import ABSENT, Difference, Field, differing_fields
from dsim_traces.steps import Json

_MAX_FIELDS_SHOWN = 20


def difference_lines(difference: Difference, left_name: str, right_name: str) -> list[str]:
    lines = [f"DIVERGED  at step {difference.step:,}"]
    if difference.left and difference.right:
        lines += field_lines(_fields(difference), left_name, right_name)
    for name, step in ((left_name, difference.left), (right_name, difference.right)):
        if step is None:
            lines.append(f"  {name}: had ended after step {difference.step - 1:,}")
        else:
            lines += [f"  {name}:", *step_lines(step)]
    return lines


def difference_json(difference: Difference) -> dict[str, object]:
    return {
        "verdict": "diverged",
        "step": difference.step,
        "fields": fields_json(_fields(difference)),
        "left": difference.left,
        "right": difference.right,
    }


def field_lines(fields: list[Field], left_name: str, right_name: str) -> list[str]:
    width = max(len(left_name), len(right_name))
    lines = []
    for field in fields[:_MAX_FIELDS_SHOWN]:
        lines += [
            f"  {field.path}",
            f"    {left_name:<{width}}  {_side_text(field.left)}",
            f"    {right_name:<{width}}  {_side_text(field.right)}",
        ]
    if len(fields) > _MAX_FIELDS_SHOWN:
        lines.append(f"  and {len(fields) - _MAX_FIELDS_SHOWN:,} more, which --json lists")
    return lines


def fields_json(fields: Iterable[Field]) -> list[dict[str, Json]]:
    """A side that lacks the field is left out."""
    members = ({"path": field.path, "left": field.left, "right": field.right} for field in fields)
    return [{key: value for key, value in one.items() if value is not ABSENT} for one in members]


def _fields(difference: Difference) -> list[Field]:
    return list(differing_fields(difference.left or {}, difference.right or {}))


def _side_text(value: Json) -> str:
    return "(absent)" if value is ABSENT else value_text(value)
