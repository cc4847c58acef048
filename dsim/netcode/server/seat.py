"""What the server keeps for one player."""

from dsim.netcode.game import Input
from dsim.netcode.server.jitter_buffer import JitterBuffer

# For this long, a player whose inputs have run out is taken to be holding the last one.
_HOLD_FRAMES = 15


class Seat:
    def __init__(self, margin: int) -> None:
        self.buffer = JitterBuffer(margin)
        self.input: Input = None
        self.applied = 0
        # Whether this frame's input is a new one.
        self.fresh = False
        # The latest inputs in a row that a client can be expected to predict exactly. Each came in
        # the frame after the one before it, so any snapshot that acknowledged that one, and no
        # more, held the very state that this one was applied to.
        self.free = 0
        self._in_turn = False
        self._starved_frames = 0

    def next_frame(self) -> None:
        taken = self.buffer.take()
        self._in_turn = self.fresh and taken is not None and taken[0] == self.applied + 1
        self.fresh = taken is not None
        if taken is not None:
            self.applied, self.input = taken
            self._starved_frames = 0
        else:
            self._starved_frames += 1
            if self._starved_frames > _HOLD_FRAMES:
                self.input = None

    def reject(self) -> None:
        self.input, self._in_turn = None, False

    def note_step(self, free: bool) -> None:
        self.free = self.free + 1 if free and self._in_turn else 0
