"""One or two runs on the same seed, the same clock and the same faults."""

from collections import deque
from collections.abc import Sequence

from dsim.consensus.sender import ACTION
from dsim.playground.pane import Pane
from dsim.playground.requests import Action, Cut, Power, Send, SetLoss, SetProfile, Setup
from dsim_traces.durations import MS
from dsim_traces.errors import UsageError
from dsim_traces.plans import kinds
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.reading import MAX_FAULTS
from dsim_traces.plans.text import describe

_SENTENCES_KEPT = 50


class Playground:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.panes = [Pane(setup, side) for side in setup.sides]
        self.now = 0
        # Why the runs cannot go on, if that is no fault of an algorithm's.
        self.trouble: str | None = None
        self._profile = setup.profile
        self._loss = 0.0
        self._down: set[str] = set()
        self._cut: tuple[str, ...] = ()
        self._faults = 0
        self._sentences: deque[str] = deque(maxlen=_SENTENCES_KEPT)
        self.advance(1)

    @property
    def is_over(self) -> bool:
        return self.trouble is not None or any(pane.run.engine.ending for pane in self.panes)

    def advance(self, by: int) -> None:
        if self.is_over:
            return
        self.now += by
        for pane in self.panes:
            pane.run.advance(self.now)
            try:
                pane.run.flush()
            except OSError as error:
                self.trouble = f"The steps cannot be kept on disk: {error.strerror or error}."

    def act(self, action: Action) -> None:
        """Adds the action to every plan, and runs for just long enough that it shows."""
        if self.is_over:
            raise UsageError("the run has stopped. Start a new one")
        if self._faults + 2 > MAX_FAULTS:
            raise UsageError(f"a plan holds up to {MAX_FAULTS:,} faults. Start a new run")
        at = (self.now // MS + 1) * MS  # The next whole millisecond, for a plan that reads well.
        for fault in self._take_up(action):
            stored = fault.replace(at=at).stored()
            self._faults += 1
            self._sentences.append(describe(stored))
            for pane in self.panes:
                pane.run.add(stored)
        self.advance(at + 1 - self.now)

    def counts(self) -> list[int]:
        return [pane.run.engine.log.count for pane in self.panes]

    def report(self, seen: Sequence[int] | None) -> dict[str, object]:
        return {
            "setup": self.setup,
            "time": self.now,
            "over": self.is_over,
            "trouble": self.trouble,
            "profile": self._profile,
            "loss": self._loss,
            "down": sorted(self._down),
            "cut": self._cut,
            "faults": self._faults,
            "plan": list(self._sentences),
            "panes": [
                pane.report(None if seen is None else seen[number])
                for number, pane in enumerate(self.panes)
            ],
        }

    def close(self) -> None:
        for pane in self.panes:
            pane.run.close()

    def _take_up(self, action: Action) -> list[Fault]:
        """An action that changes nothing, as when two tabs ask for the same, adds no fault."""
        match action:
            case SetProfile(name) if name != self._profile:
                self._profile = name
                return [kinds.SwitchProfile(name=name)]
            case SetLoss(rate) if rate != self._loss:
                self._loss = rate
                return [kinds.SwitchProfile(name=self._profile, loss=rate)]
            case Power(node, up) if up == (node in self._down):
                self._down ^= {node}
                return [kinds.Restart(hosts=(node,)) if up else kinds.Crash(hosts=(node,))]
            case Cut(nodes) if nodes != self._cut:
                faults: list[Fault] = [kinds.Heal()] if self._cut else []
                if nodes:
                    faults.append(kinds.Partition(groups=(nodes,)))
                self._cut = nodes
                return faults
            case Send(command):
                return [kinds.Action(name=ACTION, value=command)]
        return []
