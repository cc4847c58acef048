"""The workloads that keep no state to read: unique ids, and Maelstrom's echo."""

from collections.abc import Hashable

from dsim_traces.operations import Operation
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown, thawed
from dsim_verify.workloads.part import Part, ended

UNIQUE = "unique ids"
ECHO = "faithful echo"


def check_unique_ids(part: Part) -> None:
    given = sorted(part.having(["generate"], "ok"), key=ended)
    if len(given) == 1 and given[0].result is None:
        raise MisfitError("a generate completes with its id, but this one has none", given[0])
    first: dict[Hashable, Operation] = {}
    repeated: dict[Hashable, None] = {}
    for op in given:
        name = frozen(op.result)
        if first.setdefault(name, op) is not op:
            repeated[name] = None
            part.refute(UNIQUE, f"The id {shown(name)} was given out twice.", first[name], op)
    part.exercised = bool(given)
    part.facts |= {"distinct": len(first), "duplicated": list(map(thawed, repeated))}


def check_echo(part: Part) -> None:
    """Maelstrom records the whole body of the reply. The bare payload is accepted too."""
    for op in part.having(["echo"], "ok"):
        part.exercised = True
        reply = op.result
        echoed = reply.get("echo", reply) if isinstance(reply, dict) else reply
        if frozen(op.value) not in (frozen(echoed), frozen(reply)):
            part.refute(ECHO, f"{shown(op.value)} came back as {shown(echoed)}.", op)
    if unanswered := sum(op.status != "ok" for op in part.operations):
        part.undecided.append(
            f"no reply came to {unanswered:,} of {len(part.operations):,} echoes, "
            "and Maelstrom requires one to each"
        )
