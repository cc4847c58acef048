"""Where only its own inputs moved a player's body, the client shows what the server computes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.netcode.states import difference, packed

PREDICTION = "clients predict their own free movement"

# For each player, in a run: how many inputs may wait for the other side's word.
MAX_WAITING_INPUTS = 4_096


class _Sighting(NamedTuple):
    node: str
    position: int
    body: bytes | None
    # The input after which the body's free movement began.
    since: int


@dataclass(slots=True)
class _Player:
    moved: dict[int, _Sighting] = field(default_factory=dict)
    predicted: dict[int, list[_Sighting]] = field(default_factory=dict)
    # The highest inputs that had to be forgotten while they were still waiting.
    lost_moved: int = -1
    lost_predicted: int = -1


class Prediction:
    def __init__(self, report: Report, one_timeline: bool) -> None:
        self._report = report
        self._forgets = one_timeline
        self._players: dict[str, _Player] = {}
        self._checked = False
        self._missed = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"session": self._session, "moved": self._moved, "predicted": self._predicted}

    def finish(self) -> Findings:
        reason = f"a client and the server were over {MAX_WAITING_INPUTS:,} inputs apart"
        needs = "predicted and moved, both free; a game needs body_of and is_free"
        return coverage(PREDICTION, self._checked, needs) + Findings(
            undecided=(reason,) if self._missed else ()
        )

    def _player(self, event: Event) -> _Player:
        name = str(event.fields["player"])
        return self._players.get(name) or self._players.setdefault(name, _Player())

    def _session(self, event: Event) -> None:
        # A client that boots again may number its inputs afresh.
        if self._forgets:
            self._players.pop(str(event.fields.get("player")), None)

    def _moved(self, event: Event) -> None:
        player, number, free = self._player(event), event.fields["input"], event.fields["free"]
        # Told again, it is where the body has drifted to since.
        if number in player.moved:
            return
        actual = _Sighting(str(event.node), event.position, packed(event, "body"), number - free)
        player.moved[number] = actual
        self._missed |= free > 0 and number <= player.lost_predicted
        for guess in player.predicted.pop(number, ()):
            self._compare(event, guess, actual)
        if self._forgets:
            # The server applies inputs in order, so it will not speak of earlier ones.
            for passed in [earlier for earlier in player.predicted if earlier < number]:
                del player.predicted[passed]
            if len(player.moved) > MAX_WAITING_INPUTS:
                player.lost_moved = next(iter(player.moved))
                del player.moved[player.lost_moved]

    def _predicted(self, event: Event) -> None:
        player, number, since = self._player(event), event.fields["input"], event.fields["since"]
        # The client has the server's word on inputs up to `since`, and predicts them no more.
        while self._forgets and player.moved and (oldest := next(iter(player.moved))) < since:
            del player.moved[oldest]
        if not event.fields["free"] or number <= since:
            return
        guess = _Sighting(str(event.node), event.position, packed(event, "body"), since)
        if actual := player.moved.get(number):
            self._compare(event, guess, actual)
            return
        self._missed |= number <= player.lost_moved
        guesses = player.predicted.setdefault(number, [])
        if not guesses or guesses[-1][2:] != guess[2:]:
            guesses.append(guess)
        if self._forgets and len(player.predicted) > MAX_WAITING_INPUTS:
            oldest = next(iter(player.predicted))
            player.lost_predicted = max(player.lost_predicted, oldest)
            del player.predicted[oldest]

    def _compare(self, event: Event, guess: _Sighting, actual: _Sighting) -> None:
        if guess.since < actual.since:
            return
        self._checked = True
        if (found := difference(guess.body, actual.body)) is None:
            return
        player, number = event.fields["player"], event.fields["input"]
        lines = [
            f"{guess.node} predicted player {player}'s body wrongly after input {number:,}, "
            f"although only its own inputs had moved it since input {guess.since:,}.",
            *found.lines(guess.node, actual.node, "body")[: None if found.path else -1],
        ]
        evidence = [
            (guess.position, f"{guess.node} predicted input {number:,}"),
            (actual.position, f"{actual.node} applied input {number:,}"),
        ]
        details = {"input": number, "peer": guess.node, "other": actual.node}
        details |= found.details(guess.node, actual.node, f"player {player}")
        self._report(PREDICTION, event, "\n".join(lines), evidence, details)
