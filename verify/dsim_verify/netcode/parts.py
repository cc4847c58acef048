"""Notices a log whose lines are parts of a frame, where they were taken for corrections of it.

Of several lines for one frame only the last is compared, which is right after a rollback. But a
game may log a checksum for each subsystem, and a desync in any but the last would then pass. A
rollback goes back over several frames now and then. Parts come together, in most frames.
"""

from collections.abc import Iterator
from itertools import zip_longest

from dsim_verify.netcode.confirmed_frames import Claim
from dsim_verify.netcode.desync import results_differ

# Fewer may be rollbacks by chance.
_MIN_FRAMES = 3


class Parts:
    def __init__(self) -> None:
        self._frames = self._in_parts = 0
        self._last_lines: dict[str, int] = {}
        self._first_hidden: int | None = None

    def note(self, frame: int, claims: dict[str, Claim]) -> None:
        """Takes the frames that several peers logged, in rising order."""
        in_parts = [
            list(_replaced(claim))
            for peer, claim in claims.items()
            if claim.former and claim.first_position > self._last_lines.get(peer, 0)
        ]
        self._last_lines = {peer: claim.position for peer, claim in claims.items()}
        self._frames += 1
        if len(in_parts) < 2:
            return
        self._in_parts += 1
        if self._first_hidden is None and any(
            one is None or other is None or results_differ(one, other)
            for theirs in in_parts[1:]
            for one, other in zip_longest(in_parts[0], theirs)
        ):
            self._first_hidden = frame

    def doubt(self) -> str | None:
        if self._first_hidden is None or self._in_parts < max(_MIN_FRAMES, self._frames / 2):
            return None
        return (
            "most frames have several lines in a row. The last of each agree, but earlier ones "
            f"differ at frame {self._first_hidden:,}. If they are parts of the frame, name the "
            "member that tells them apart with --field id=NAME. If they are predictions, mark "
            'them with "confirmed": false'
        )


def _replaced(claim: Claim) -> Iterator[Claim]:
    while claim.former:
        yield (claim := claim.former)
