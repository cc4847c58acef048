"""What threads, files, programs and crashes do, in words. The viewer's system.js says the same."""

from dsim_traces.steps import Effect, Json

_NAMINGS = {
    "create": "creates",
    "mkdir": "makes the folder",
    "link": "makes the hard link",
    "symlink": "makes the symbolic link",
    "remove": "removes",
    "rmdir": "removes the folder",
}
_FATES = ("lost", "torn", "kept")


def system_event_lines(effect: Effect) -> list[str]:
    """Empty for anything else, such as an event of the user's own that is named "file"."""
    fields = {name: value for name, value in effect.items() if name != "event"}
    match effect.get("event"):
        case "thread":
            text = _thread_text(fields)
        case "file":
            text = _file_text(fields)
        case "program":
            text = _program_text(fields)
        case "crash":
            return _crash_lines(fields)
        case _:
            text = None
    return [text] if text else []


def _thread_text(fields: Json) -> str | None:
    match fields:
        case {"waits": str(what)}:
            return f"waits {'in' if what.endswith('()') else 'for'} {what}"
        case {"preempted": str(access), "in": str(function)}:
            action, _, thing = access.partition(" ")
            verb = "call" if action == "sync" else action
            return f"loses its turn before it can {verb} {thing}, in {function}"
        case {"ends": True}:
            return "ends"
    return None


def _file_text(fields: Json) -> str | None:
    match fields:
        case {"write": str(file), "at": int(at), "bytes": int(size)}:
            return f"writes {size:,} byte{'s' * (size != 1)} to {file!r} at {at:,}"
        case {"truncate": str(file), "to": int(size)}:
            return f"truncates {file!r} to {size:,}"
        case {"rename": str(old), "to": str(new)}:
            return f"renames {old!r} to {new!r}"
        case {"sync": str(file)}:
            return f"{'fails to sync' if fields.get('failed') else 'has synced'} {file!r}"
    match list(fields.items()):
        case [(action, str(file))] if action in _NAMINGS:
            return f"{_NAMINGS[action]} {file!r}"
    return None


def _program_text(fields: Json) -> str | None:
    match sorted(fields.items()):
        case [("exits", int(status))]:
            return f"exits with status {status}"
        case [("handles", str(signal))]:
            return f"handles {signal}"
        case [("killed", str(signal))]:
            return f"is killed by {signal}"
        case [("node", str(node)), ("sent", str(signal))]:
            return f"{node} is sent {signal}"
        case [("fresh", [_, *_] as packages)]:
            return f"imports {', '.join(map(str, packages))} afresh"
    return None


def _crash_lines(fields: Json) -> list[str]:
    node, changes = fields.get("node"), fields.get("changes", [])
    if not isinstance(node, str):
        return []
    if fields == {"node": node, "killed": True}:
        return [f"{node} is killed, and its unsynced writes stay"]
    counts = {fate: fields[fate] for fate in _FATES if type(fields.get(fate)) is int}
    if fields.keys() - {"node", "changes", *counts} or not isinstance(changes, list | tuple):
        return []
    fates = ", ".join(f"{number:,} {fate}" for fate, number in counts.items())
    lead = f"{node} crashes with unsynced writes: {fates}" if fates else f"{node} crashes"
    return [lead, *(f"  {change}" for change in changes)]
