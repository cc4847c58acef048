"""One or two runs on the same seed, the same clock and the same faults."""

from collections import deque
from collections.abc import Sequence

from dsim.consensus.sender import ACTION
from dsim.playground.live import Hosts
from dsim.playground.pane import Pane
from dsim.playground.requests import Action, Cut, Power, Send, SetLoss, SetProfile, Setup
from dsim.playground.scenario_run import OwnScenario
from dsim_traces.durations import MS
from dsim_traces.errors import UsageError
from dsim_traces.plans import kinds
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.reading import MAX_FAULTS
from dsim_traces.plans.text import describe

_SENTENCES_KEPT = 50
# Threads and event loops look this far ahead for something to be overtaken by. In a replay they
# would see a nearer fault from steps that the live run had taken before it was asked for.
_LOOKAHEAD_US = 5 * MS


class Playground:
    def __init__(self, setup: Setup, own: OwnScenario | None = None) -> None:
        """Of `setup`, the user's `own` scenario takes only the seed."""
        self.setup, self.own = setup, own
        self.panes = [Pane(setup, own)] if own else [Pane(setup, side) for side in setup.sides]
        self.now = 0
        # Why the runs cannot go on, if that is no fault of an algorithm's.
        self.trouble: str | None = None
        self._profile = None if own else setup.profile
        self._loss = 0.0
        self._cut: tuple[str, ...] = ()
        self._faults = 0
        self._sentences: deque[str] = deque(maxlen=_SENTENCES_KEPT)
        self.advance(1)

    @property
    def hosts(self) -> Hosts:
        return self.panes[0].run.hosts

    @property
    def is_over(self) -> bool:
        return self.trouble is not None or any(pane.run.has_ended for pane in self.panes)

    def advance(self, by: int) -> None:
        if self.is_over:
            return
        self.now += by
        for pane in self.panes:
            try:
                pane.run.advance(self.now)
            except UsageError as error:
                self.trouble = f"The run cannot go on: {str(error).removesuffix('.')}."
        if not self.hosts.takes_faults:  # The scenario has ended them itself.
            self._cut, self._loss = (), 0.0

    def act(self, action: Action) -> None:
        """Adds the action to every plan, and runs for just long enough that it shows."""
        if self.is_over:
            raise UsageError("the run has stopped. Start a new one")
        if not self.hosts.takes_faults:
            raise UsageError("this scenario takes no faults now")
        if isinstance(action, Send) and not self.hosts.takes_commands:
            raise UsageError("only a consensus scenario takes commands")
        if self._faults + 3 > MAX_FAULTS:
            raise UsageError(f"a plan holds up to {MAX_FAULTS:,} faults. Start a new run")
        # A whole millisecond, for a plan that reads well.
        at = (self.now // MS + 1) * MS + (_LOOKAHEAD_US if self.own else 0)
        for fault in self._take_up(action):
            stored = fault.replace(at=at).stored()
            self._faults += 1
            self._sentences.append(describe(stored))
            for pane in self.panes:
                pane.run.add(stored)
        self.advance(at + 1 - self.now)

    def counts(self) -> list[int]:
        return [pane.run.count for pane in self.panes]

    def report(self, seen: Sequence[int] | None) -> dict[str, object]:
        return {
            "setup": self.setup,
            "time": self.now,
            "over": self.is_over,
            "trouble": self.trouble,
            "profile": self._profile,
            "loss": self._loss,
            "own": self.own,
            "servers": self.hosts.servers,
            "down": self.hosts.down,
            "takesFaults": self.hosts.takes_faults,
            "takesCommands": self.hosts.takes_commands,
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
                if self.own or not self._profile:
                    return self._set_links(self._cut, rate)
                self._loss = rate
                return [kinds.SwitchProfile(name=self._profile, loss=rate)]
            case Power(node, up) if up == (node in self.hosts.down):
                return [kinds.Restart(hosts=(node,)) if up else kinds.Crash(hosts=(node,))]
            case Cut(nodes) if nodes != self._cut:
                return self._set_links(nodes, self._loss)
            case Send(command):
                return [kinds.Action(name=ACTION, value=command)]
        return []

    def _set_links(self, cut: tuple[str, ...], loss: float) -> list[Fault]:
        """A profile would replace a scenario's own delays, so its loss is a fault like the cut."""
        faults: list[Fault] = [kinds.Heal()] if self._cut or (self.own and self._loss) else []
        self._cut, self._loss = cut, loss
        if cut:
            faults.append(kinds.Partition(groups=(cut,)))
        if self.own and loss:
            faults.append(kinds.Loss(rate=loss))
        return faults
