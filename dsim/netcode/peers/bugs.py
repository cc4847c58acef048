"""Bugs planted in lockstep and rollback.

Each is the mistake alone: the general checkers must catch what follows.
"""

from typing import Any

from dsim.netcode.fixed_step import Accumulator
from dsim.netcode.game import FRAMES_PER_SECOND, Adapter, Input
from dsim.netcode.peers.lockstep import Lockstep
from dsim.netcode.peers.rollback import Rollback
from dsim.netcode.physics.game import PhysicsGame
from dsim_traces.durations import SECOND


class _Reversed(PhysicsGame):
    def body_order(self, bodies: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return bodies[::-1]


class BodyOrder(Lockstep):
    """One peer adds the bodies in another order."""

    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Reversed if player == 1 else None


class _Variable(PhysicsGame):
    seconds = 1 / FRAMES_PER_SECOND

    def timestep(self) -> float:
        return self.seconds


class VariableTimestep(Lockstep):
    """Steps by the render frame's real length."""

    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Variable

    def simulate(self, row: list[Input]) -> None:
        self.game.game.seconds = self.loop.elapsed_us / SECOND
        super().simulate(row)


class DroppedStep(Lockstep):
    """A slow peer skips a step instead of catching up."""

    def simulate(self, row: list[Input]) -> None:
        is_slow = self.loop.elapsed_us > 2 * self.match.pacing.step_us
        if not (is_slow and self.loop.accumulator.due > 1):
            super().simulate(row)


class UnsharedRng(Lockstep):
    """Peers draw from different streams."""

    @classmethod
    def game_class(cls, player: int) -> Any:
        class OwnWind(PhysicsGame):
            def wind_seed(self, seed: int) -> int:
                return super().wind_seed(seed + player)

        return OwnWind


class _Adjustable(PhysicsGame):
    lowered = False

    def iterations(self) -> int:
        return max(1, super().iterations() - self.lowered)


class SolverMismatch(Lockstep):
    """One peer lowers its iteration count after the handshake."""

    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Adjustable

    def start(self) -> None:
        self.game.game.lowered = self.player == 1
        super().start()


class TickRateIgnored(Lockstep):
    """Cuts time into sixtieths of a second, whatever the tick rate."""

    def start(self) -> None:
        self.loop.accumulator = Accumulator(self.match.pacing.catch_up, FRAMES_PER_SECOND)
        super().start()


class OwnDelayForAll(Lockstep):
    """Takes everyone's first frames to have no input, for as long as its own delay."""

    def start(self) -> None:
        super().start()
        for player in self.log.active:
            while self.log.have[player] < self.delay:
                self.log.append(player, None)


class RejoinWithoutState(Lockstep):
    """A player that has played before takes no save, as if its own game were still the match's."""

    @classmethod
    def take_save(cls, game: Adapter, saved: Any, has_played: bool) -> None:
        if not has_played:
            super().take_save(game, saved, has_played)


class _Shallow(PhysicsGame):
    def save(self) -> Any:
        return self.keep()

    def restore(self, saved: Any) -> None:
        self.set_state(self.named(saved))


class PartialRestore(Rollback):
    """Restores only position, rotation and velocities, and so not the engine's contact caches."""

    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Shallow


class LateInputIgnored(Rollback):
    """Keeps a wrong prediction when the real input arrives during a stall."""

    def first_wrong(self) -> int | None:
        return None if self.stalled else super().first_wrong()


class JoinFromGuess(Rollback):
    """Gives a joiner the state that it shows, which rests on guesses, as the confirmed one."""

    def save_for_joiner(self) -> tuple[int, Any]:
        return self.confirmed, self.game.save()


class SpectatorsGetGuesses(Rollback):
    """Passes each frame's inputs on to spectators as it first guessed them."""

    def start(self) -> None:
        self._guesses: dict[int, list[Input]] = {}
        super().start()

    def advance(self) -> bool:
        self._guesses[self.frame + 1] = self.log.row(self.frame + 1)
        return super().advance()

    def row_for_spectators(self, confirmed: list[Input]) -> list[Input]:
        return self._guesses.pop(self.confirmed, confirmed)


LOCKSTEP_BUGS = {
    "body-order": BodyOrder,
    "variable-timestep": VariableTimestep,
    "dropped-step": DroppedStep,
    "unshared-rng": UnsharedRng,
    "solver-mismatch": SolverMismatch,
    "tick-rate-ignored": TickRateIgnored,
    "own-delay-for-all": OwnDelayForAll,
    "rejoin-without-state": RejoinWithoutState,
}
ROLLBACK_BUGS = {
    "partial-restore": PartialRestore,
    "late-input-ignored": LateInputIgnored,
    "join-from-guess": JoinFromGuess,
    "spectators-get-guesses": SpectatorsGetGuesses,
}
