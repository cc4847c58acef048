"""What a page may ask for. Nothing that it sends is used until it has passed through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import orjson

from dsim.consensus.paxos.bugs import MULTIPAXOS_BUGS, PAXOS_BUGS
from dsim.consensus.raft.bugs import RAFT_BUGS
from dsim.consensus.sender import command_from
from dsim_traces.errors import UsageError
from dsim_traces.plans.schema import MAX_INTEGER, PROFILES, advice, shown
from dsim_traces.steps import Json

BUGS = {"raft": [*RAFT_BUGS], "paxos": [*PAXOS_BUGS], "multipaxos": [*MULTIPAXOS_BUGS]}
MAX_REQUEST_LENGTH = 4096
# The least and the most. A page's numbers are exact only below 2**53.
RANGES = {
    "seed": (1 - MAX_INTEGER, MAX_INTEGER - 1),
    "nodes": (1, 9),
    "clients": (1, 5),
    "interval_ms": (1, 60_000),
}
SPEEDS = (0.01, 10)


@dataclass(frozen=True)
class Side:
    algorithm: str = "raft"
    bug: str | None = None


@dataclass(frozen=True)
class Setup:
    sides: tuple[Side, ...] = (Side(),)
    seed: int = 1
    nodes: int = 5
    clients: int = 3
    interval_ms: int = 500
    profile: str = "wan"


@dataclass(frozen=True)
class Pace:
    paused: bool
    speed: float


@dataclass(frozen=True)
class SetProfile:
    name: str


@dataclass(frozen=True)
class SetLoss:
    rate: float


@dataclass(frozen=True)
class Power:
    node: str
    up: bool


@dataclass(frozen=True)
class Cut:
    """These servers, together, are cut off from the others. With none, the network is whole."""

    nodes: tuple[str, ...]


@dataclass(frozen=True)
class Send:
    command: Json


@dataclass(frozen=True)
class Save:
    side: int


@dataclass(frozen=True)
class Ready:
    """The page has taken in the last update, and wants the next."""


@dataclass(frozen=True)
class Ping:
    """The page asks whether the server still answers."""


Action = SetProfile | SetLoss | Power | Cut | Send
Request = Setup | Pace | Save | Ready | Ping | Action

_MEMBERS = {
    "start": [field.name for field in fields(Setup)],
    "pace": ["paused", "speed"],
    "profile": ["name"],
    "loss": ["rate"],
    "crash": ["node"],
    "restart": ["node"],
    "cut": ["nodes"],
    "heal": [],
    "send": ["command"],
    "save": ["side"],
    "ready": [],
    "ping": [],
}


def parse(text: object, servers: Sequence[str], sides: int) -> Request:
    """Raises UsageError, with words for the user, for anything but a valid request."""
    if type(text) is not str or len(text) > MAX_REQUEST_LENGTH:
        raise UsageError(f"a request is JSON text of up to {MAX_REQUEST_LENGTH:,} characters")
    try:
        request = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise UsageError(f"the request is not JSON: {error.msg}") from None
    if type(request) is not dict:
        raise UsageError('a request is an object with a "type"')
    kind = _choice("type of request", request.pop("type", None), [*_MEMBERS])
    _require(kind, request, _MEMBERS[kind])
    match kind:
        case "start":
            return _setup(request)
        case "pace":
            if type(request["paused"]) is not bool:
                raise UsageError('"paused" is true or false')
            return Pace(request["paused"], _number("the speed", request["speed"], *SPEEDS))
        case "profile":
            return SetProfile(_choice("profile", request["name"], PROFILES))
        case "loss":
            return SetLoss(_number("the loss", request["rate"], 0, 1))
        case "crash" | "restart":
            return Power(_choice("server", request["node"], servers), up=kind == "restart")
        case "cut":
            return _cut(request["nodes"], servers)
        case "heal":
            return Cut(())
        case "send":
            command_from(request["command"])
            return Send(request["command"])
        case "save":
            if type(request["side"]) is not int or request["side"] not in range(sides):
                raise UsageError(f"there is no side {shown(request['side'])}")
            return Save(request["side"])
        case "ping":
            return Ping()
    return Ready()


def _setup(request: Mapping[str, Json]) -> Setup:
    sides = request["sides"]
    if type(sides) is not list or len(sides) not in (1, 2):
        raise UsageError('"sides" is a list of one or two algorithms')
    for name, (least, most) in RANGES.items():
        if type(value := request[name]) is not int or not least <= value <= most:
            raise UsageError(
                f"{name} is a whole number from {least:,} to {most:,}, not {shown(value)}"
            )
    return Setup(
        tuple(map(_side, sides)),
        profile=_choice("profile", request["profile"], PROFILES),
        **{name: request[name] for name in RANGES},
    )


def _side(side: Json) -> Side:
    _require("a side", side, ["algorithm", "bug"])
    algorithm = _choice("algorithm", side["algorithm"], [*BUGS])
    if side["bug"] is None:
        return Side(algorithm)
    return Side(algorithm, _choice(f"{algorithm} bug", side["bug"], BUGS[algorithm]))


def _cut(nodes: Json, servers: Sequence[str]) -> Cut:
    if type(nodes) is not list:
        raise UsageError('"nodes" is a list of servers')
    chosen = [_choice("server", node, servers) for node in nodes]
    if all(server in chosen for server in servers):
        raise UsageError("a cut needs a server on each side")
    return Cut(tuple(server for server in servers if server in chosen))


def _require(what: str, members: Json, names: Sequence[str]) -> None:
    if type(members) is not dict or set(members) != set(names):
        raise UsageError(f"{what} takes {', '.join(names) or 'nothing'}, and no more")


def _choice(what: str, value: Json, choices: Sequence[str]) -> str:
    if type(value) is not str or value not in choices:
        raise UsageError(f"there is no {what} {shown(value)}. {advice(value, choices)}")
    return value


def _number(what: str, value: Json, least: float, most: float) -> float:
    if type(value) not in (int, float) or not least <= value <= most:
        raise UsageError(f"{what} is a number from {least} to {most}, not {shown(value)}")
    return float(value)
