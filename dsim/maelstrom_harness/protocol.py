"""Maelstrom's messages, as its doc/protocol.md defines them.

On the simulated network a message is only its body, so that traces and pages show it plainly.
"""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, NoReturn

from dsim.kernel.engine import Engine
from dsim_traces.records import Evidence, Violation

Body = dict[str, Any]

PROPERTY = "Maelstrom protocol"
TIMEOUT, NO_SUCH_KEY, PRECONDITION_FAILED = 0, 20, 22
# After any other code, the request may have taken effect.
DEFINITE = frozenset({1, 10, 11, 12, 14, 20, 21, 22, 30})
# A node may pass a request on in its sender's name. The body then carries that name here.
_SOURCE = "@src"
_MAX_QUOTED = 300


class ProtocolError(Exception):
    """Says what was expected."""


class Shape(NamedTuple):
    description: str
    fits: Callable[[Any], bool]


ANYTHING = Shape("any value", lambda _: True)
INTEGER = Shape("an integer", lambda value: type(value) is int)
LIST = Shape("a list", lambda value: value is None or type(value) is list)


def parse_line(line: bytes, writer: str, names: Collection[str]) -> tuple[str, Body]:
    """The receiver and the payload of a line that the node `writer` printed."""
    try:
        message = json.loads(line.decode(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        raise ProtocolError(
            "That is not JSON. Expected one message a line. Print all else to standard error."
        ) from None
    if type(message) is not dict or message.keys() - {"id"} != {"src", "dest", "body"}:
        raise ProtocolError('Expected an object with "src", "dest" and "body", and no other keys.')
    if type(body := message["body"]) is not dict:
        raise ProtocolError('Expected "body" to be an object.')
    for end in "src", "dest":
        if type(message[end]) is not str or message[end] not in names:
            raise ProtocolError(f'Expected "{end}" to name a node, a client or a service.')
    return message["dest"], body if message["src"] == writer else {**body, _SOURCE: message["src"]}


def opened(sender: str, payload: Body) -> tuple[str, Body]:
    """The source and the body of a payload that has arrived."""
    source = payload.pop(_SOURCE, sender)
    return str(source), payload


def line_of(source: str, dest: str, body: Body, **more: int) -> str:
    return json.dumps({**more, "src": source, "dest": dest, "body": body}, separators=(",", ":"))


def check_reply(request: Body, reply: Body, fields: Mapping[str, Shape] | None) -> None:
    """With no `fields`, only the type is checked, as Maelstrom does for `init`."""
    wanted = f"{request['type']}_ok"
    if reply.get("type") == "error":
        if type(reply.get("code")) is not int:
            raise ProtocolError('Expected an error to have an integer "code".')
        return
    if reply.get("type") != wanted:
        raise ProtocolError(f'Expected "type" to be "{wanted}" or "error".')
    if fields is None:
        return
    for name, shape in fields.items():
        if name not in reply or not shape.fits(reply[name]):
            raise ProtocolError(f'Expected "{name}" to be {shape.description}.')
    allowed = ["type", "in_reply_to", "msg_id", *fields]
    if extra := [name for name in reply if name not in allowed]:
        raise ProtocolError(
            f"Expected only the keys {', '.join(allowed)}. Maelstrom refuses {quoted(extra[0])}."
        )


def quoted(line: str) -> str:
    text = line if line.isprintable() else repr(line)
    return f"`{text[:_MAX_QUOTED]}{'...' * (len(text) > _MAX_QUOTED)}`"


def report(
    engine: Engine, message: str, evidence: Collection[Evidence] = (), broken: str = PROPERTY
) -> None:
    step = engine.log.count
    engine.report(Violation(broken, step, message, engine.now, tuple(evidence), recorded=True))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)
