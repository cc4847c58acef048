"""Works out which members of a game's log are the frame, the checksum, the peer and the state."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from dsim_traces.errors import UsageError

ROLES = ("frame", "checksum", "peer", "state", "inputs", "id")
ENTITY_IDS = ("entity", "entityid", "eid", "netid", "bodyid", "unitid", "objectid", "actorid")
# These tell entities apart too, but may also name something else, such as the line itself.
OTHER_IDS = ("id", "uid", "guid", "uuid", "handle", "name", "body", "unit", "object", "actor")

_COUNTERS = ("", "number", "num", "no", "nr", "id", "index", "idx", "count")
# Each role's names as `plain` spells them, the likeliest first.
_NAMES = {
    "event": ("event",),
    "node": ("node",),
    "peer": ("peer", "peerid", "peername"),
    "frame": (
        *(word + ending for word in ("frame", "tick") for ending in _COUNTERS),
        *(kind + word for kind in ("sim", "game", "current") for word in ("frame", "tick")),
        *("turn", "step"),
    ),
    "checksum": (
        *(
            kind + word
            for word in ("checksum", "hash", "crc")
            for kind in ("", "state", "world", "frame", "sync", "game")
        ),
        *("crc32", "crc64", "digest", "cksum", "csum", "chk", "md5", "sha1", "sha256", "xxhash"),
    ),
    "state": ("state", "gamestate", "worldstate"),
    "inputs": ("inputs",),
    "confirmed": ("confirmed",),
}
# Beside a checksum, one of these says who logged it. In a row of positions, it says whose they are.
_PLAYERS = ("player", "playerid", "client", "clientid", "host", "machine")
_OF_THE_GAME = re.compile(
    r"(?:p|v|q|r|pos|position|vel|velocity|rot|rotation)?[xyzw]|pos|position|vel|velocity|rot"
    r"|rotation|angle|hp|health|score|rng|rngstate|entities|bodies|units|objects|actors|world"
)
_LOCAL = re.compile(
    r"(?:wall|real|frame|render|log|date)?(?:time|clock)(?:stamp|[mun]?s)?|t|ts|date|elapsed(?:ms)?"
    r"|(?:ping|rtt|latency)(?:ms)?|fps|logger|msg|message|thread(?:id|name)?|pid"
    r"|cam[xyz]?|(?:cam(?:era|pos|rot|dir|yaw|pitch|zoom|fov|angle|target)|mouse|unnamed).*|"
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """FrameNumber, frame_number and "Frame number" are one name."""
    return re.sub(r"[\W_]+", "", name).lower()


@dataclass(frozen=True, slots=True)
class Naming:
    """What the user said of the members: their names by role, and those to leave out."""

    given: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignored: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, pairs: Iterable[str], ignored: Iterable[str] = ()) -> "Naming":
        given: dict[str, tuple[str, ...]] = {}
        for pair in pairs:
            role, _, names = pair.partition("=")
            if role not in ROLES or not names:
                raise UsageError(
                    f"--field takes ROLE=NAME, such as frame=sim_step, not {pair[:80]}. "
                    f"The roles are {', '.join(ROLES)}"
                )
            given[role] = (*given.get(role, ()), *names.split(","))
        return cls(given, frozenset(plain(name) for each in ignored for name in each.split(",")))


@dataclass(frozen=True, slots=True)
class Layout:
    """What the members of one line, or the columns of a table, mean."""

    # The member that plays each role.
    roles: dict[str, str]
    # The members that together make up the state, or one entity of it.
    loose: tuple[str, ...]
    entity_id: str | None
    # The members that are neither.
    others: tuple[str, ...]

    @property
    def is_frame(self) -> bool:
        says = self.loose or self.entity_id or self.roles.keys() & {"checksum", "state", "inputs"}
        return "frame" in self.roles and bool(says)


def layout_of(members: Iterable[str], naming: Naming, is_table: bool) -> Layout:
    """`is_table` says that each line is a frame, so members of any name can be its state."""
    free = {name: plain(name) for name in members if plain(name) not in naming.ignored}

    def take(names: Iterable[str]) -> str | None:
        for name in names:
            spellings = [member for member, spelled in free.items() if spelled == plain(name)]
            if spellings:
                member = name if name in spellings else spellings[0]
                del free[member]
                return member
        return None

    given = naming.given
    named_state = [member for name in given.get("state", ()) if (member := take([name]))]
    roles = {role: member for role, names in given.items() if (member := take(names))}
    if len(named_state) == 1 and len(given["state"]) == 1:
        roles["state"] = named_state.pop()
    for role, names in _NAMES.items():
        is_settled = role in given or (role == "node" and "peer" in given)
        if not is_settled and (member := take(names)):
            roles[role] = member
    for role in naming.ignored:
        roles.pop(role, None)
    known = [name for name, spelled in free.items() if _OF_THE_GAME.fullmatch(spelled)]
    is_bare = not roles.keys() & {"checksum", "state", "inputs"}
    entity_id = roles.pop("id", None) or take(ENTITY_IDS)
    if entity_id is None and ((known and (is_table or "state" not in roles)) or is_bare):
        entity_id = take(OTHER_IDS + _PLAYERS * is_bare) if known or is_table else None
    if not is_bare and not roles.keys() & {"peer", "node"} and (member := take(_PLAYERS)):
        roles["peer"] = member
    if "state" in given:
        loose = named_state
    elif entity_id or (is_bare and (known or is_table)):
        loose = [name for name, spelled in free.items() if not _LOCAL.fullmatch(spelled)]
    else:
        loose = [] if "state" in roles else known
    if entity_id and "state" in roles:
        loose.append(roles.pop("state"))
    return Layout(roles, tuple(loose), entity_id, tuple(name for name in free if name not in loose))
