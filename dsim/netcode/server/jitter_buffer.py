"""Turns one player's inputs, which arrive in bursts, into one input a frame.

A frame that finds the buffer empty delays all later inputs by one frame, so the buffer grows to
fit the jitter. Inputs that were spare for a whole second are dropped, which shrinks it again.
"""

from collections import deque
from collections.abc import Sequence

_REVIEW_FRAMES = 60
_MAX_INPUTS = 256


class JitterBuffer:
    def __init__(self, margin: int) -> None:
        """`margin` is how many inputs it tries to have left over after each frame."""
        self.received = 0
        self._margin = margin
        self._waiting: deque[tuple[int, object]] = deque(maxlen=_MAX_INPUTS)
        self._filling = margin
        self._frames = 0
        self._least = _MAX_INPUTS

    def add(self, first: int, inputs: Sequence[object]) -> None:
        """Takes inputs numbered from `first`. The sender has given up any that it leaves out."""
        known = max(0, self.received + 1 - first)
        if known < len(inputs):
            self._waiting.extend(enumerate(inputs[known:], first + known))
            self.received = first + len(inputs) - 1

    def take(self) -> tuple[int, object] | None:
        """The number and value of this frame's input, or None if the frame must do without."""
        waiting = self._waiting
        if not waiting:
            self._filling, self._frames, self._least = self._margin, 0, _MAX_INPUTS
            return None
        if self._filling and len(waiting) <= self._margin:
            self._filling -= 1
            return None
        self._filling = 0
        self._frames += 1
        self._least = min(self._least, len(waiting) - 1)
        if self._frames == _REVIEW_FRAMES:
            # One above the margin is let be, since each drop spoils the client's prediction.
            if self._least > self._margin + 1:
                for _ in range(self._least - self._margin):
                    waiting.popleft()
            self._frames, self._least = 0, _MAX_INPUTS
        return waiting.popleft()
