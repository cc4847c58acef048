"""The isolation levels, and which of them implies which."""

from dataclasses import dataclass
from enum import IntEnum

from dsim_traces.errors import UsageError


class Rule(IntEnum):
    """What a level asks of reads. Each asks all that the one before it does."""

    UNCOMMITTED = 0
    COMMITTED = 1
    ATOMIC = 2
    CAUSAL = 3
    SNAPSHOT = 4
    SERIAL = 5


class Order(IntEnum):
    """The order among transactions that a level respects. Real time includes a process's own."""

    NONE = 0
    PROCESS = 1
    REALTIME = 2


@dataclass(frozen=True, slots=True)
class Level:
    name: str
    rule: Rule
    order: Order = Order.NONE

    def implies(self, other: "Level") -> bool:
        return self.rule >= other.rule and self.order >= other.order


READ_UNCOMMITTED = Level("read-uncommitted", Rule.UNCOMMITTED)
READ_COMMITTED = Level("read-committed", Rule.COMMITTED)
READ_ATOMIC = Level("read-atomic", Rule.ATOMIC, Order.PROCESS)
CAUSAL = Level("causal", Rule.CAUSAL, Order.PROCESS)
SNAPSHOT = Level("snapshot-isolation", Rule.SNAPSHOT)
SERIALIZABLE = Level("serializable", Rule.SERIAL)
SESSION_SNAPSHOT = Level("strong-session-snapshot-isolation", Rule.SNAPSHOT, Order.PROCESS)
SESSION_SERIALIZABLE = Level("strong-session-serializable", Rule.SERIAL, Order.PROCESS)
STRONG_SNAPSHOT = Level("strong-snapshot-isolation", Rule.SNAPSHOT, Order.REALTIME)
STRICT = Level("strict-serializable", Rule.SERIAL, Order.REALTIME)

# No level comes before one that it implies.
LEVELS = (
    READ_UNCOMMITTED,
    READ_COMMITTED,
    READ_ATOMIC,
    CAUSAL,
    SNAPSHOT,
    SERIALIZABLE,
    SESSION_SNAPSHOT,
    SESSION_SERIALIZABLE,
    STRONG_SNAPSHOT,
    STRICT,
)


def level_named(name: object) -> Level:
    by_name = {level.name: level for level in LEVELS}
    plain = str(name).strip().removeprefix(":").lower().replace("_", "-").replace(" ", "-")
    if plain in by_name:
        return by_name[plain]
    from difflib import get_close_matches

    if plain == "repeatable-read":
        hint = " PostgreSQL's repeatable read is snapshot-isolation, and Adya's is serializable."
    else:
        hint = "".join(f" Did you mean {close}?" for close in get_close_matches(plain, by_name, 1))
    raise UsageError(f"there is no level {name!r}.{hint} The levels are: {', '.join(by_name)}")


def strongest(levels: list[Level]) -> list[Level]:
    return [a for a in levels if not any(b is not a and b.implies(a) for b in levels)]


def weakest(levels: list[Level]) -> list[Level]:
    return [a for a in levels if not any(b is not a and a.implies(b) for b in levels)]


def without_real_time(level: Level) -> Level:
    return Level(level.name, level.rule, min(level.order, Order.PROCESS))
