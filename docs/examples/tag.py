"""Tag on a square field. All state is integers, so it gives the same bits on every platform."""

import dsim.netcode

SIDE = 20_000
REACH = 1_500
# An input is an index into these: stand still, or run one of four ways.
PUSHES = ((0, 0), (12, 0), (-12, 0), (0, 12), (0, -12))


class Tag:
    def __init__(self, players, seed):
        self.runners = [[(2 * each + 1) * 1_200, SIDE // 2, 0, 0] for each in range(players)]
        self.it = seed % players
        self.truce = 0
        self.held = [0] * players  # What `play` is pressing, which is no part of the state.

    def step(self, inputs):
        for runner, given in zip(self.runners, inputs, strict=True):
            for axis, push in enumerate(PUSHES[given or 0]):
                runner[axis + 2] = runner[axis + 2] * 15 // 16 + push
                runner[axis] = min(max(runner[axis] + runner[axis + 2], 0), SIDE)
        self.truce = max(self.truce - 1, 0)
        x, y = self.runners[self.it][:2]
        for player, runner in enumerate(self.runners):
            near = abs(runner[0] - x) + abs(runner[1] - y) < REACH
            if near and player != self.it and not self.truce:
                self.it, self.truce = player, 60

    def save(self):
        return [list(runner) for runner in self.runners], self.it, self.truce

    def restore(self, saved):
        runners, self.it, self.truce = saved
        self.runners = [list(runner) for runner in runners]

    def state(self):
        runners = {
            self.body_of(player): {"position": runner[:2], "velocity": runner[2:]}
            for player, runner in enumerate(self.runners)
        }
        return {**runners, "rules": {"it": self.it, "truce": self.truce}}

    # The rest is optional.

    def play(self, player, frame, rng):
        if rng.chance(1 / 20):
            self.held[player] = rng.randrange(len(PUSHES))
        return self.held[player]

    def settings(self):
        return {"side": SIDE, "reach": REACH}

    def is_legal(self, given):
        return given in range(len(PUSHES))

    def cheat(self, rng):
        return len(PUSHES)

    def body_of(self, player):
        return f"runner{player + 1}"

    def is_free(self, player):
        return True  # Runners pass through each other.


lockstep = dsim.netcode.lockstep(Tag)
authoritative = dsim.netcode.authoritative(Tag)
prediction = dsim.netcode.prediction(Tag)
rollback = dsim.netcode.rollback(Tag)
