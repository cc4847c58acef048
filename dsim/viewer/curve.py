"""The curve of `dsim explain` that a bundle holds. Showing it runs nothing."""

import orjson

from dsim_traces.source import Source
from dsim_traces.steps import Json

_FINDINGS = ("jump", "certain", "gradual", "unsure")
_MAX_POINTS = 1_000


def stored_curve(source: Source, trace_hash: str, steps: int) -> dict[str, Json] | None:
    """For a source that has been read. A bundle is untrusted, so only numbers are taken from it."""
    text = source.bundle.explanation() if source.bundle else None
    if text is None:
        return None
    try:
        stored = orjson.loads(text)
        if stored["hash"] != trace_hash:  # It is for the bundle's other trace.
            return None
        points = [_numbers(each, steps, "share") for each in stored["likelihood"]]
        jumps = [_numbers(each, steps, "share", "share_before") for each in stored["jumps"]]
        if stored["finding"] in _FINDINGS and 2 <= len(points) <= _MAX_POINTS >= len(jumps):
            points.sort(key=lambda point: point["step"])
            return {"finding": stored["finding"], "likelihood": points, "jumps": jumps}
    except (ValueError, TypeError, KeyError):
        pass
    raise source.error(None, "its explanation.json is damaged")


def _numbers(stored: Json, steps: int, *shares: str) -> dict[str, float]:
    step = stored["step"]
    if type(step) is not int or not 0 <= step <= steps:
        raise ValueError
    if not all(0 <= stored[name] <= 1 for name in shares):
        raise ValueError
    return {"step": step, **{name: float(stored[name]) for name in shares}}
