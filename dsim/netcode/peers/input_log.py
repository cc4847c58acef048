"""Everyone's inputs, as far as one host knows them."""

from dsim.netcode.game import Input
from dsim.netcode.peers.messages import Run
from dsim.netcode.peers.rules import KEPT_FRAMES

# Enough to step again from the save before the oldest state that is kept.
_KEPT_INPUTS = 2 * KEPT_FRAMES


def is_same(one: Input, other: Input) -> bool:
    """Stricter than ==, to which 1, 1.0 and True are the same, and so are 0.0 and -0.0."""
    return one is other or (one == other and repr(one) == repr(other))


class InputLog:
    def __init__(self, players: int) -> None:
        # For each player, the frame up to which its inputs have arrived with no gap.
        self.have = [0] * players
        # The frames from which these players have no input.
        self.leaves: dict[int, int] = {}
        # The frames at which each player left and came back, in turn.
        self.turns: dict[int, list[int]] = {}
        self._inputs: list[dict[int, Input]] = [{} for _ in range(players)]

    @property
    def active(self) -> list[int]:
        return [player for player in range(len(self.have)) if player not in self.leaves]

    @property
    def changes(self) -> int:
        return sum(map(len, self.turns.values()))

    def seat(self, player: int) -> int:
        """How many times it has been let in since the start."""
        return len(self.turns.get(player, ())) // 2

    def leave(self, player: int, frame: int) -> None:
        self.turns.setdefault(player, []).append(frame)
        self.leaves[player] = frame

    def admit(self, player: int, frame: int, may_skip: bool = False) -> None:
        """It had no input while it was away. With `may_skip`, an empty log stays empty."""
        self.turns[player].append(frame)
        left = self.leaves.pop(player)
        if self.have[player] or not may_skip:
            self.cut(player, left - 1)
            while self.have[player] < frame - 1:
                self.append(player, None)

    def cut(self, player: int, last: int) -> None:
        """Forgets what it sent for the frames after it left, which nobody used."""
        self.skip_to(player, last + 1)  # Only a host that steps nothing can lack earlier ones.
        for frame in range(last + 1, self.have[player] + 1):
            self._inputs[player].pop(frame, None)
        self.have[player] = last

    def complete(self) -> int:
        """The frame up to which every row is final."""
        leaves = self.leaves
        if not leaves:
            return min(self.have)
        return min(
            have
            for player, have in enumerate(self.have)
            if player not in leaves or have < leaves[player] - 1
        )

    def row(self, frame: int) -> list[Input]:
        """A player whose input has not arrived is taken to hold its last."""
        return [
            None if frame >= self.leaves.get(player, frame + 1) else inputs.get(min(frame, have))
            for player, (inputs, have) in enumerate(zip(self._inputs, self.have, strict=True))
        ]

    def append(self, player: int, given: Input) -> None:
        self.have[player] = frame = self.have[player] + 1
        inputs = self._inputs[player]
        inputs[frame] = given
        inputs.pop(frame - _KEPT_INPUTS, None)

    def run(self, player: int, first: int) -> Run | None:
        """What it has of a player's inputs from `first` on, if anything."""
        inputs, have = self._inputs[player], self.have[player]
        first = max(first, have - len(inputs) + 1)
        last = min(have, self.leaves.get(player, have + 1) - 1)
        if first > last:
            return None
        run: Run = [player, first, 1, inputs[first]]
        for frame in range(first + 1, last + 1):
            if is_same(inputs[frame], run[-1]):
                run[-2] += 1
            else:
                run += (1, inputs[frame])
        return run

    def skip_to(self, player: int, frame: int) -> None:
        """Gives up the inputs before this frame, if it lacks any of them."""
        if self.have[player] < frame - 1:
            self._inputs[player].clear()
            self.have[player] = frame - 1

    def take(self, run: Run, may_skip: bool = False) -> None:
        """With `may_skip`, the first run of a player can start anywhere."""
        player, frame = run[0], run[1]
        if may_skip and not self.have[player]:
            self.have[player] = frame - 1
        if frame > self.have[player] + 1:
            return
        for count, given in zip(run[2::2], run[3::2], strict=True):
            frame += count
            for _ in range(self.have[player] + 1, frame):
                self.append(player, given)
