"""What a scene may hold, and its canonical form: rounded, in order, and with every default."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import orjson

from dsim.kernel.scenario import suggestion
from dsim_traces.errors import UsageError

MAX_BODIES = 2_000
MAX_JOINTS = 4_000
MAX_LENGTH = 10_000
DECIMALS = 6
# The named state keeps the wind's random stream under this name, beside the bodies.
WIND = "wind"

Scene = dict[str, Any]
Place = tuple[str | int, ...]

_PLAYER = re.compile(r"player[1-8]")
_ORIGIN = [0, 0, 0]
_REQUIRED: Any = object()


class SceneError(UsageError):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


class _Members:
    """One object of a scene. Each method checks a member and puts it into `checked`."""

    def __init__(self, given: object, place: Place, label: str) -> None:
        if not isinstance(given, dict):
            raise SceneError(place, f"{label} must be an object, not {_shown(given)}")
        self.given: dict[Any, Any] = given
        self.place = place
        self.label = label
        self.checked: dict[str, Any] = {}

    def error(self, member: str, cause: str) -> SceneError:
        return SceneError((*self.place, member), f"{self.label}: {cause}")

    def only(self, *known: str) -> None:
        for member in map(str, self.given):
            if member not in known:
                advice = suggestion(member[:64].lower(), known)
                raise self.error(member, f"unknown member {_shown(member)}. {advice}")

    def take(self, member: str, default: Any, wanted: str, fits: Callable[[Any], object]) -> Any:
        value = self.given.get(member, default)
        if value is _REQUIRED:
            raise self.error(member, f"{member} is missing. It must be {wanted}")
        if not fits(value):
            raise self.error(member, f"{member} must be {wanted}, not {_shown(value)}")
        self.checked[member] = value
        return value

    def choice(self, member: str, choices: Collection[str], default: Any = _REQUIRED) -> Any:
        wanted = f"one of {', '.join(choices)}"
        return self.take(member, default, wanted, lambda it: type(it) is str and it in choices)

    def number(self, member: str, default: Any, low: float, high: float) -> None:
        wanted = f"a number from {low:,} to {high:,}"
        value = self.take(member, default, wanted, lambda it: _within(it, low, high))
        self.checked[member] = _rounded(value)

    def vector(
        self, member: str, default: Any, low: float, high: float, lengths: Collection[int] = (3,)
    ) -> list[float]:
        def fits(value: Any) -> bool:
            is_list = isinstance(value, list | tuple) and len(value) in lengths
            return is_list and all(_within(part, low, high) for part in value)

        wanted = f"a list of {' or '.join(map(str, lengths))} numbers from {low:,} to {high:,}"
        self.checked[member] = rounded = list(
            map(_rounded, self.take(member, default, wanted, fits))
        )
        return rounded

    def items(self, member: str, default: Any, limit: int, noun: str) -> Iterator["_Members"]:
        items = self.take(member, default, "a list", lambda it: isinstance(it, list | tuple))
        if len(items) > limit:
            raise self.error(member, f"it has {len(items):,} {member}, and the limit is {limit:,}")
        for index, item in enumerate(items):
            yield _Members(item, (member, index), f"{noun} {index + 1}")


def canonical(data: object) -> Scene:
    """The same for scenes that differ only in order or spelling, and for its own result."""
    scene = _Members(data, (), "the scene")
    scene.only(
        "gravity", "iterations", "world_scale", "max_speed", "thrust", "wind", "bodies", "joints"
    )
    scene.vector("gravity", [0, -9.81, 0], -MAX_LENGTH, MAX_LENGTH)
    iterations = scene.take(
        "iterations", 4, "a whole number from 1 to 64", lambda it: _within(it, 1, 64) and not it % 1
    )
    scene.checked["iterations"] = int(iterations)
    scene.number("world_scale", 1, 0.01, 1_000)
    scene.number("max_speed", 20, 0.001, MAX_LENGTH)
    scene.number("thrust", 12, 0, MAX_LENGTH)
    scene.number("wind", 0.5, 0, MAX_LENGTH)
    bodies: dict[str, dict[str, Any]] = {}
    for body in scene.items("bodies", _REQUIRED, MAX_BODIES, "body"):
        _check_body(body, bodies)
        bodies[body.checked["name"]] = body.checked
    joints = [_joint(joint, bodies) for joint in scene.items("joints", [], MAX_JOINTS, "joint")]
    return {
        **scene.checked,
        "bodies": [bodies[name] for name in sorted(bodies)],
        "joints": sorted(joints, key=lambda joint: (joint["bodies"], orjson.dumps(joint))),
    }


def _check_body(body: _Members, others: Collection[str]) -> None:
    if type(body.given.get("name")) is str:
        body.label = f"body {_shown(body.given['name'])}"
    body.only(
        *("name", "shape", "size", "radius", "position", "rotation", "fixed", "mass", "density"),
        *("velocity", "spin", "damping", "friction", "restitution"),
    )
    wanted = "1 to 64 printable characters that do not start with $"
    name = body.take("name", _REQUIRED, wanted, _is_name)
    if name in others:
        raise body.error("name", "another body has this name")
    if name == WIND:
        raise body.error("name", "this name is taken by the state of the wind")
    if body.choice("shape", ("box", "sphere")) == "box":
        _refuse(body, ("radius",), "a box, which has a size")
        body.vector("size", _REQUIRED, 0.001, MAX_LENGTH)
    else:
        _refuse(body, ("size",), "a sphere, which has a radius")
        body.number("radius", _REQUIRED, 0.001, MAX_LENGTH)
    body.vector("position", _ORIGIN, -MAX_LENGTH, MAX_LENGTH)
    if body.vector("rotation", _ORIGIN, -360, 360, (3, 4)) == [0, 0, 0, 0]:
        raise body.error("rotation", "a quaternion cannot be all zero. No rotation is [0, 0, 0, 1]")
    body.number("friction", 0.5, 0, 100)
    body.number("restitution", 0, 0, 1)
    if body.take("fixed", False, "true or false", lambda it: type(it) is bool):
        if _PLAYER.fullmatch(name):
            raise body.error("fixed", "a player's body cannot be fixed")
        _refuse(body, ("mass", "density", "velocity", "spin", "damping"), "a fixed body")
        return
    if "mass" in body.given:
        _refuse(body, ("density",), "a body that has a mass")
        body.number("mass", _REQUIRED, 0.001, 1_000_000)
    else:
        body.number("density", 1, 0.001, 1_000_000)
    body.vector("velocity", _ORIGIN, -MAX_LENGTH, MAX_LENGTH)
    body.vector("spin", _ORIGIN, -1_000, 1_000)
    body.number("damping", 0, 0, 1_000)


def _joint(joint: _Members, bodies: dict[str, dict[str, Any]]) -> dict[str, Any]:
    def is_pair(value: Any) -> bool:
        return isinstance(value, list | tuple) and [type(name) for name in value] == [str, str]

    joint.only("kind", "bodies", "anchor", "axis", "length")
    kind = joint.choice("kind", ("ball", "hinge", "weld", "rope"))
    pair = joint.checked["bodies"] = sorted(
        joint.take("bodies", _REQUIRED, "a list of two bodies' names", is_pair)
    )
    for name in pair:
        if name not in bodies:
            advice = suggestion(name[:64], bodies)
            raise joint.error("bodies", f"there is no body {_shown(name)}. {advice}")
    if pair[0] == pair[1]:
        raise joint.error("bodies", f"it joins {_shown(pair[0])} to itself")
    if all(bodies[name]["fixed"] for name in pair):
        raise joint.error("bodies", f"{' and '.join(map(_shown, pair))} are both fixed")
    if kind == "rope":
        _refuse(joint, ("anchor", "axis"), "a rope, which runs from centre to centre")
        joint.number("length", _REQUIRED, 0.001, MAX_LENGTH)
        return joint.checked
    _refuse(joint, ("length",) if kind == "hinge" else ("length", "axis"), f"a {kind} joint")
    joint.vector("anchor", _REQUIRED, -MAX_LENGTH, MAX_LENGTH)
    if kind == "hinge" and not any(joint.vector("axis", _REQUIRED, -MAX_LENGTH, MAX_LENGTH)):
        raise joint.error("axis", "axis cannot be all zero")
    return joint.checked


def _refuse(members: _Members, names: Collection[str], holder: str) -> None:
    for name in names:
        if name in members.given:
            raise members.error(name, f"{name} cannot be given for {holder}")


def _is_name(value: object) -> bool:
    # In a trace, $ starts a tag.
    return type(value) is str and 0 < len(value) <= 64 and value.isprintable() and value[0] != "$"


def _within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and bool(low <= value <= high)  # NaN is within nothing.


def _rounded(value: float) -> float:
    return round(float(value), DECIMALS) + 0.0  # Adding zero turns -0.0 into 0.0.


def _shown(value: object, nested: bool = False) -> str:
    if isinstance(value, list | tuple) and not nested:
        parts = [_shown(part, nested=True) for part in value[:5]]
        return f"[{', '.join(parts)}{', ...' * (len(value) > 5)}]"
    if isinstance(value, str):
        return repr(value if len(value) <= 64 else value[:61] + "...")
    if value is None or type(value) is bool:
        return orjson.dumps(value).decode()
    if type(value) is int:
        return str(value) if abs(value) < 10**20 else "a huge number"
    if type(value) is float:
        return repr(value)
    return "an object" if isinstance(value, dict) else f"a {type(value).__name__}"
