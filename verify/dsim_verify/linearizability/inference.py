"""Reads from a history what the user did not say, where that leaves no doubt."""

from shlex import quote

from dsim_traces.operations import Operation
from dsim_verify.linearizability.choice import SPECS, spec_for
from dsim_verify.linearizability.explanation import describe
from dsim_verify.linearizability.models.registers import DELETES
from dsim_verify.linearizability.spec import MisfitError, Spec
from dsim_verify.linearizability.values import frozen, is_pair, shown

# The functions by which each model is known. The first that has all of a history's is chosen.
_USUAL = {
    "register": {"read", "write"},
    "cas-register": {"read", "write", "cas"},
    "multi-register": {"txn"},
    "kv": {"get", "put", "append"},
    "mutex": {"acquire", "release"},
    "set": {"add", "remove", "contains", "read"},
}
_WITHOUT_ARGUMENT = {"read", "get", "dequeue", "drain", "acquire", "release"}


def inferred_model(operations: list[Operation], initial_given: bool = False) -> str:
    """Raises MisfitError, naming the candidates."""
    used = {op.f for op in operations}
    candidates = [name for name, spec in SPECS.items() if used <= spec.functions.keys()]
    if unlike := _unlike_any_model(used, operations):
        raise MisfitError(*unlike)
    # Beside a write, a delete says nothing of the model. Otherwise it may be a set's.
    telling = used.difference(DELETES) if used & {"write", "put"} else used
    usual = [name for name in _USUAL if name in candidates and telling <= _USUAL[name]]
    # A read that names what to read is not a read of one register.
    if not any(op.f == "read" and _names_keys(op) for op in operations):
        is_either = {"register", "kv"} <= set(candidates) and usual[:1] != ["register"]
        if is_either and not initial_given and _absent_is_nil(operations):
            return "register"
        if usual and used != {"read"}:
            return usual[0]
        if len(candidates) == 1:
            return candidates[0]
        if len(fitting := [name for name in candidates if _fits(name, operations)]) == 1:
            return fitting[0]
    elif used == {"read", "write"} and _fits("multi-register", operations):
        return "multi-register"
    functions = ", ".join(sorted(used)[:10])
    if not candidates:
        raise MisfitError(
            f"no built-in model has all of its functions ({functions}). "
            "Name your own with --model path/to/file.py:name"
        )
    raise MisfitError(
        f"its functions ({functions}) do not settle the model. "
        f"Say which with --model: {' or '.join(candidates)}"
    )


def _absent_is_nil(operations: list[Operation]) -> bool:
    """Whether a get gave a nil that nobody wrote, which `kv` with its "" could never explain."""
    writes = [op for op in operations if op.f in ("put", "set", "write")]
    return (
        bool(writes)
        and all(op.value is not None or op.result is not None for op in writes)
        and any(op.f == "get" and op.status == "ok" and op.result is None for op in operations)
    )


def _fits(model: str, operations: list[Operation]) -> bool:
    """Whether the model can read every operation's values."""
    try:
        spec = spec_for(model)
        spec.calls(spec.rewritten(operations)[0])
    except MisfitError:
        return False
    return True


def _unlike_any_model(used: set[str], operations: list[Operation]) -> tuple[str, Operation] | None:
    """Where a model has all the functions, but their values show that it is another object."""
    own = "Name your own model with --model path/to/file.py:name"
    if "add" in used and used <= {"add", "read", "get"}:
        for op in operations:
            if op.f != "add" and type(op.result) in (int, float):
                cause = f"this looks like a counter, since a {op.f} gives {shown(op.result)}"
                return f"{cause} where a set would give a list. Give --model counter", op
    if "remove" in used and used <= {"add", "remove"}:
        for op in operations:
            if op.f == "remove" and op.value is None:
                cause = "this looks like a queue, since a remove names no element"
                return f"{cause}. Say which with --model: fifo-queue or unordered-queue", op
    if "append" in used and used <= {"append", "read", "get"}:
        for op in operations:
            if op.f != "append" and isinstance(op.result, list):
                cause = f"this looks like a list, since a {op.f} gives one, and kv holds strings"
                return f"{cause}. {own}", op
    return None


def has_independent_keys(operations: list[Operation]) -> bool:
    """Whether every value is Jepsen's `[key value]`, and some call has no other use for a pair."""
    telling = False
    for op in operations:
        if op.key is not None or not is_pair(op.value) or isinstance(op.value[0], list | dict):
            return False
        inner = op.value[1]
        telling = telling or (
            isinstance(inner, list | tuple)
            if op.f == "txn"
            else inner is None and op.f in _WITHOUT_ARGUMENT
        )
    return telling


def with_independent_keys(operations: list[Operation]) -> list[Operation]:
    """Moves the key of each `[key value]` to `key`. Raises MisfitError."""
    keyed = []
    for op in operations:
        value, result = op.value, op.result
        if value is None and op.f in _WITHOUT_ARGUMENT and is_pair(result):
            value = [result[0], None]
        if not is_pair(value):
            if op.status == "fail" or (op.status == "info" and op.f in ("read", "get")):
                continue
            raise MisfitError(f"independent keys need [key value], not {shown(value)}", op)
        # A write may complete with a bare acknowledgement.
        if result is not None and (isinstance(result, list | tuple) or op.f in _WITHOUT_ARGUMENT):
            if not is_pair(result) or frozen(result[0]) != frozen(value[0]):
                cause = f"invoked on key {shown(value[0])}, but completed with {shown(result)}"
                raise MisfitError(cause, op)
            result = result[1]
        key = value[0] if op.key is None else [op.key, value[0]]
        moments = op.invoked, op.completed, op.invoked_at, op.completed_at
        keyed.append(Operation(op.process, op.f, key, value[1], result, op.status, *moments))
    return keyed


def likely_false_alarms(
    spec: Spec, culprit: Operation, operations: list[Operation], initial_given: bool, in_run: bool
) -> list[str]:
    """Other meanings of the history under which the culprit would not be at fault."""
    hints = []
    if spec.name in ("register", "cas-register", "kv"):
        f = spec.functions[culprit.f]
        is_read = f in ("read", "get")
        found = (culprit.value or culprit.result)[0] if f == "cas" else culprit.result
        peers = [op for op in operations if op.key == culprit.key and op.status == "ok"]
        is_early = not any(
            spec.functions[op.f] in ("write", "put") and (op.completed or 0) < culprit.invoked
            for op in peers
        )
        if is_read and found is None and spec.name != "kv":
            if not in_run:
                hints.append(
                    "a read of nil means that it saw nil. If here it means that the value is "
                    "unknown, as in Knossos, give --nil-matches-any"
                )
        elif is_read and found is None and is_early and not initial_given:
            hints.append('a key starts as "". If yours start as nil, give --initial null')
        elif (is_read or f == "cas") and is_early and not initial_given and found in (0, "", -1):
            hints.append(
                f"{shown(found)} was seen before any write completed, and {spec.name} starts as "
                f"{spec.show(spec.initial)}. If yours starts as {shown(found)}, "
                f"give --initial {quote(shown(found))}"
            )
    elif spec.name == "mutex" and len({frozen(op.value) for op in operations} - {None}) > 1:
        hints.append('mutex ignores values. If they name different locks, put them under "key"')
    elif spec.name == "multi-register" and not initial_given:
        steps = culprit.result if isinstance(culprit.result, list) else []
        if any(isinstance(step, list) and step[2:] == [0] for step in steps):
            hints.append("registers start as nil. If yours do not, give --initial '{\"x\": 0}'")
    if culprit.result is not None and culprit.f in _WITHOUT_ARGUMENT:
        seen = culprit.key, frozen(culprit.result)
        sources = [
            op
            for op in operations
            if op.value == culprit.result
            and op.f != culprit.f
            and op.invoked < (culprit.completed or 0)
            and (op.key, frozen(op.value)) == seen
        ]
        if sources and all(op.status == "fail" for op in sources):
            hints.append(
                f"the {describe(sources[-1])} failed, which means that it did not happen. "
                "If its client could not know that, record it as info"
            )
    if spec.functions and culprit.key is None and is_pair(culprit.result) and culprit.f != "txn":
        some = operations[:100]
        if all(is_pair(op.value) or is_pair(op.result) for op in some if op.status == "ok"):
            hints.append("if values are Jepsen's [key value] pairs, give --independent")
    return hints


def _names_keys(read: Operation) -> bool:
    return isinstance(read.value, list | dict) and read.value != read.result
