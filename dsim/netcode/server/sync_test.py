"""The sync test of `prediction`: a spare copy of the game takes each of the server's steps twice.

A client cannot make this test, since each snapshot hides what the one before it lost. The copy
touches nothing else, so a game that passes has the run that it would have without the test.
"""

from typing import Any

from dsim.kernel.payloads import capture
from dsim.netcode.game import Input
from dsim.netcode.match import Match

# Most restores go back further than a frame, and some mistakes show only then.
_FRAMES_PER_TEST = 5


class SyncTest:
    """Lasts for one boot of the server, and starts from its `checkpoint` if it has one."""

    def __init__(self, match: Match, checkpoint: tuple[int, Any] | None) -> None:
        spare = match.spare_factory
        game = match.adapt(spare(match.seed) if spare else match.factory(match.seed, None))
        self._sim, self._game, self._logs_a_pass = match.sim, game, bool(match.server_sync_test)
        if checkpoint:
            game.restore(capture(checkpoint[1])[1])  # The server's own game may hold on to it.
        self._saved = game.save()
        self._stepped: list[tuple[int, list[Input], Any]] = []

    def follow(self, frame: int, inputs: list[Input]) -> None:
        game = self._game
        game.step(inputs)
        self._stepped.append((frame, inputs, game.keep()))
        if len(self._stepped) == _FRAMES_PER_TEST:
            self._step_again()
            self._saved, self._stepped = game.save(), []

    def _step_again(self) -> None:
        game = self._game
        game.restore(self._saved)
        for frame, inputs, kept in self._stepped:
            game.step(inputs)
            first, again = game.checksum_of(kept), game.checksum()
            if first != again:
                states = {"state": game.named(kept), "state_again": game.state()}
                self._sim.emit(
                    "sync-test", frame=frame, checksum=first, again=again, **states, **game.clues()
                )
                return
            if self._logs_a_pass:
                self._logs_a_pass = False
                self._sim.emit("sync-test", frame=frame, checksum=first, again=again)
