"""What the Netcode view needs beside a trace's steps, and the page for a game's own frame log."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import orjson

from dsim.netcode.poses import BODIES_LOGGER
from dsim.viewer.document import page
from dsim_traces.reader import TraceReader
from dsim_traces.records import Check, Note
from dsim_traces.source import Source
from dsim_traces.steps import Event, Json, events_in
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.netcode.matches import LogOptions, MatchLogs

# A page holds this many of a log's frames, most of them before the first that differs.
FRAMES_SHOWN = 600
_MAX_DEPTH = 50


def scene_before(reader: TraceReader, first: int) -> dict[str, Json]:
    """The shapes, and each host's poses before step `first`: a body at rest is not logged again."""
    shapes: Json = {}
    poses: dict[str, dict[str, Json]] = {}
    gone: dict[str, set[str]] = {}
    booted: set[str] = set()
    for _, body in zip(range(1, first), reader.bodies(), strict=False):
        is_wanted = b'"poses"' in body or b'"scene"' in body or b'"session"' in body
        for event in events_in(reader.parse(body)) if is_wanted else ():
            node = str(event.node)
            if event.name == "scene":
                shapes = event.fields.get("shapes")
            elif event.name == "session":
                booted.add(node)
            elif event.name == "poses" and isinstance(moved := event.fields.get("bodies"), dict):
                known, hidden = poses.setdefault(node, {}), gone.setdefault(node, set())
                if node in booted:  # A boot's first poses are of all its bodies.
                    booted.remove(node)
                    hidden.update(known)
                known.update(moved)
                hidden.difference_update(moved, _noted(reader.notes, "returned"))
                hidden.update(_noted(reader.notes, "removed"))
    removed = {node: sorted(names) for node, names in gone.items()}
    return {"shapes": shapes, "poses": poses, "removed": removed, "booted": sorted(booted)}


def _noted(notes: list[Note], change: str) -> list[str]:
    names: list[str] = []
    for note in notes:
        if note.logger == BODIES_LOGGER:
            with suppress(ValueError, TypeError, LookupError):  # Anyone may log under that name.
                names += map(str, orjson.loads(note.note)[change])
    return names


def frame_log_page(
    files: Sequence[str] | Source, name: str, options: LogOptions | None = None
) -> str:
    """A log has no common clock, so the page goes by frame."""
    options = options or LogOptions()
    source = MatchLogs(files, options)
    monitor = Monitor([Check("netcode")], one_timeline=False, given=[options.suite()])
    logged = []
    try:
        for event in source.events():
            monitor.feed(event)
            is_final = event.fields.get("confirmed") is not False
            if event.name in ("frame", "state", "sync") and is_final and event.node is not None:
                logged.append(event)
        findings = monitor.finish()
    except EventError as error:
        raise source.error(error.position, error.cause) from None
    logged = [event for event in logged if type(event.fields.get("frame")) is int]
    if not logged:
        raise source.error(None, "has no frames to show")
    frames = sorted({event.fields["frame"] for event in logged})
    details = (findings.violations[0].details if findings.violations else None) or {}
    focus = details.get("state_frame", details.get("frame"))
    at = frames.index(focus) if focus in frames else 0
    start = max(0, min(at - FRAMES_SHOWN * 9 // 10, len(frames) - FRAMES_SHOWN))
    steps = {frame: number for number, frame in enumerate(frames[start : start + FRAMES_SHOWN], 1)}
    effects: dict[int, list[Json]] = {frame: [] for frame in steps}
    for event in logged:
        if event.fields["frame"] in effects:
            effects[event.fields["frame"]].append(_effect(event))
    notes = [*findings.reasons, *findings.warnings]
    notes += source.warnings
    if len(steps) < len(frames):
        notes.append(f"only frames {min(steps):,} to {max(steps):,} are shown")
    data = {
        "name": name,
        "verdict": findings.verdict,
        "violations": [_exact(asdict(violation)) for violation in findings.violations],
        "notes": notes,
        "focus": at - start + 1,
        "steps": [
            {"step": number, "time": frame, "cause": 0, "kind": "frame", "effects": effects[frame]}
            for frame, number in steps.items()
        ],
    }
    return page(f"{name}: {findings.verdict}", data, "viewer/web/netcode/page.js")


def _effect(event: Event) -> Json:
    kept = {key: event.fields[key] for key in ("checksum", "state") if key in event.fields}
    return {"event": event.name, "node": event.node, "frame": event.fields["frame"], **_exact(kept)}


def _exact(value: Json, depth: int = 0) -> Json:
    """Tags what JavaScript's numbers would round, as a trace does."""
    if depth > _MAX_DEPTH:
        return "..."
    if isinstance(value, dict):
        return {key: _exact(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_exact(item, depth + 1) for item in value]
    if isinstance(value, float) and value - value != 0:
        return {"$float": repr(value)}
    return {"$int": str(value)} if type(value) is int and abs(value) >= 1 << 53 else value
