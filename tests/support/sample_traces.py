"""Small traces written by hand, for the tests of what reads them."""

from dataclasses import replace

from dsim_traces import chain
from dsim_traces.records import Footer, Header
from dsim_traces.writer import TraceWriter

HEADER = Header(
    scenario="sample",
    revision=1,
    seed=7,
    generator="default",
    options={"nodes": 3},
    faults=({"at": 4000, "kind": "crash", "hosts": ["b"], "for": 2000},),
    checks=(),
    max_steps=100,
    versions={"dsim": "0"},
)


def step(number, time, cause, kind, *effects, **members):
    if "sender" in members:
        members["from"] = members.pop("sender")
    return dict(step=number, time=time, cause=cause, kind=kind, effects=list(effects), **members)


def sample_steps():
    ping = {"send": 1, "to": "b", "payload": {"$": "Ping", "term": 3}}
    lost = {"send": 2, "to": "c", "payload": "né\u2028", "lost": "loss"}
    return [
        step(1, 0, 0, "setup"),
        step(2, 0, 1, "boot", ping, lost, node="a"),
        step(3, 0, 1, "boot", node="b"),
        step(4, 0, 1, "boot", node="c"),
        step(5, 1000, 2, "timer", {"event": "leader", "term": 3}, node="a", name="election"),
        step(6, 2000, 2, "deliver", node="b", sender="a", message=1),
        step(7, 3000, 6, "receive", node="b", sender="a", message=1),
        step(8, 4000, 1, "fault", {"event": "crash", "node": "b"}, fault={"kind": "crash"}),
        step(9, 6000, 1, "boot", node="b"),
    ]


def write_trace(path, steps=None, violations=(), **header):
    steps = sample_steps() if steps is None else steps
    writer = TraceWriter(path, replace(HEADER, **header))
    digest = chain.GENESIS
    for one in steps:
        body = one if isinstance(one, bytes) else chain.canonical(one)
        digest = chain.link(digest, body)
        writer.add(body, digest)
    verdict = "violated" if violations else "ok"
    writer.finish(Footer(len(steps), digest.hex(), "idle", verdict, violations, {}))
    return path
