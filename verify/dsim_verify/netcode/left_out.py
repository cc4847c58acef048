"""Says which members beside a checksum were not compared.

They may be the game's state under another name, or local to a peer, such as its ping. Only the
user knows which, so a difference in them is pointed out, and is no violation.
"""

from collections.abc import Mapping

from dsim_traces.frame_log import COLUMNS, CUT
from dsim_traces.steps import Event, Json
from dsim_verify.checker import Handler
from dsim_verify.findings import Findings
from dsim_verify.vocabulary import ENVELOPE, MAX_MEMBERS_NAMED, quoted, unread_members

_CLUES = {"sets", "unrestored", "save_changed"}
_FRAME_FIELDS = ENVELOPE | {"peer", "frame", "checksum", "state", CUT, COLUMNS}
_READ = {
    "frame": _FRAME_FIELDS | {"inputs", "confirmed"},
    "state": (_FRAME_FIELDS - {"checksum"}) | _CLUES,
    "resync": _FRAME_FIELDS | {"inputs", "source"},
    "sync": _FRAME_FIELDS,
    "sync-test": _FRAME_FIELDS | {"again", "state_again"} | _CLUES,
}


class LeftOut:
    def __init__(self, one_timeline: bool) -> None:
        # A run's memory must stay flat, so its members are only named.
        self._keeps_values = not one_timeline
        self._names: dict[str, None] = {}
        # By frame and member, the first peer to give it and its value.
        self._given: dict[tuple[int, str], tuple[str | None, Json]] = {}
        # For each member, the lowest frame at which two peers differ in it.
        self._differing: dict[str, int] = {}

    def handlers(self) -> Mapping[str, Handler]:
        return dict.fromkeys(_READ, self._note)

    def finish(self) -> Findings:
        if not self._names:
            return Findings()
        warning = f"these members were not compared: {quoted(self._names)}. "
        if self._differing:
            name = min(self._differing, key=self._differing.__getitem__)
            warning += f"Peers differ in {quoted([name])} at frame {self._differing[name]:,}. "
        return Findings(warnings=(f'{warning}Put what all peers must agree on under "state"',))

    def _note(self, event: Event) -> None:
        fields = event.fields
        if fields.keys() <= _READ[event.name] or fields.get("confirmed") is False:
            return
        for name in unread_members(event, _READ[event.name]):
            if len(self._names) <= MAX_MEMBERS_NAMED:
                self._names[name] = None
            if self._keeps_values and event.name == "frame" and name in self._names:
                frame: int = fields["frame"]
                node, value = self._given.setdefault((frame, name), (event.node, fields[name]))
                if node != event.node and _differ(value, fields[name]):
                    self._differing[name] = min(frame, self._differing.get(name, frame))


def _differ(one: Json, other: Json) -> bool:
    try:
        return bool(one != other)
    except RecursionError:
        return False
