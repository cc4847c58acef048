"""All that a run's seed decides, in one place where it can be recorded, replaced or redrawn.

There are two kinds of choice, and each has a label. A *draw* is the next number of a named stream.
A *pick* says which ready task goes next, at a place where a scheduler leaves its default order.
Picks are known by their place and not by their position, so removing one moves no other.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from dsim.kernel.log import StepLog
from dsim.kernel.streams import DEFAULT_GENERATOR, Stream
from dsim_traces.records import Branch

# Maps a place, in the scheduler's own words, to the task that goes next there.
Script = Mapping[str, int]


class Drawn(NamedTuple):
    step: int
    value: float


class Pick(NamedTuple):
    step: int
    label: str
    place: str
    task: int


@dataclass
class Recording:
    """The choices that a run has made. One that is made between two steps has the later step."""

    # For each stream. None keeps all, and 0 keeps only the picks.
    max_draws: int | None = None
    draws: dict[str, list[Drawn]] = field(default_factory=dict)
    # Those behind os.urandom. They cannot be replaced, since lowering them would make ids collide.
    entropy: list[Drawn] = field(default_factory=list)
    picks: list[Pick] = field(default_factory=list)
    # The labels of all schedulers, with those that never left their default order.
    schedulers: list[str] = field(default_factory=list)

    def values(self) -> dict[str, list[float]]:
        return {name: [each.value for each in made] for name, made in self.draws.items()}

    def scripts(self, picks: Iterable[Pick] | None = None) -> dict[str, Script]:
        """Has every scheduler make these picks and no others. By default, those that it made."""
        scripts: dict[str, dict[str, int]] = {label: {} for label in self.schedulers}
        for pick in self.picks if picks is None else picks:
            scripts[pick.label][pick.place] = pick.task
        return dict(scripts)


class Picker:
    """One scheduler's side of the choices.

    While `script` is None, the scheduler follows a strategy that draws from the stream that has
    its label. Otherwise it runs the task that the script has for the place. It keeps to its
    default if there is none, or if that task is not ready. A branch sets `script` to None.
    """

    __slots__ = ("_choices", "_label", "script")

    def __init__(self, choices: "Choices", label: str, script: Script | None) -> None:
        self._choices = choices
        self._label = label
        self.script = script

    def note(self, place: str, task: int) -> None:
        """For each decision that is not the default, scripted or not. A place comes only once."""
        if (recording := self._choices.recording) is not None:
            recording.picks.append(Pick(self._choices.step, self._label, place, task))


class Choices:
    """Call `follow` and `record` before the run asks for its first stream or picker."""

    def __init__(self, seed: int, generator: str, log: StepLog) -> None:
        # What draws come from now. A branch changes it.
        self.seed = seed
        self.recording: Recording | None = None
        self._generator = generator
        self._log = log
        self._first_draws: Mapping[str, Sequence[float]] = {}
        self.scripts: Mapping[str, Script] = {}
        # Those still to come, last first.
        self._branches: list[Branch] = []
        self._listeners: list[Callable[[], object]] = []
        self._streams: dict[str, Stream] = {}
        self._entropy: Stream | None = None
        self._pickers: dict[str, Picker] = {}

    @property
    def step(self) -> int:
        return self._log.count + (self._log.current is None)

    def follow(
        self,
        draws: Mapping[str, Sequence[float]],
        scripts: Mapping[str, Script],
        branches: Sequence[Branch],
    ) -> None:
        """`draws` stand in for each stream's first. They and `scripts` end at the first branch."""
        self._first_draws, self.scripts, self._branches = draws, scripts, [*reversed(branches)]
        if branches:
            self._log.observers.append(self._branch_if_due)

    def record(self, max_draws: int | None = None) -> Recording:
        self.recording = Recording(max_draws)
        return self.recording

    def on_branch(self, listener: Callable[[], object]) -> None:
        """Calls `listener()` at each branch, when streams are fresh and scripts have ended."""
        if self._branches:
            self._listeners.append(listener)

    def stream(self, name: str) -> Stream:
        if (stream := self._streams.get(name)) is None:
            self._streams[name] = stream = Stream(self.seed, name, self._generator)
            if draws := self._first_draws.get(str(name)):
                stream.begin_with(draws)
            self._follow_branches(stream, name, self._generator)
            if self.recording and self.recording.max_draws != 0:
                self._record(stream, self.recording.draws.setdefault(str(name), []))
        return stream

    def given_draws(self, name: str) -> Sequence[float]:
        """What the recipe has for this stream, for something that no seed varies by itself."""
        return self._first_draws.get(name, ())

    def entropy(self) -> Stream:
        """The stream behind os.urandom."""
        if self._entropy is None:
            self._entropy = Stream(self.seed, "os.urandom")
            self._follow_branches(self._entropy, "os.urandom", DEFAULT_GENERATOR)
            if self.recording and self.recording.max_draws != 0:
                self._record(self._entropy, self.recording.entropy)
        return self._entropy

    def picker(self, label: str) -> Picker:
        if label not in self._pickers:
            self._pickers[label] = Picker(self, label, self.scripts.get(label))
            if self.recording:
                self.recording.schedulers.append(label)
        return self._pickers[label]

    def _follow_branches(self, stream: Stream, name: str, generator: str) -> None:
        """Hot paths keep `stream.random`, so that function stays and what it calls changes."""
        if not self._branches:
            return
        source, seed = stream.random, self.seed

        def draw() -> float:
            nonlocal source, seed
            if seed != self.seed:
                source, seed = Stream(self.seed, name, generator).random, self.seed
            return source()

        stream.random = draw

    def _record(self, stream: Stream, made: list[Drawn]) -> None:
        assert self.recording is not None
        source, limit = stream.random, self.recording.max_draws

        def draw() -> float:
            value = source()
            if limit is None or len(made) < limit:
                made.append(Drawn(self.step, value))
            return value

        stream.random = draw

    def _branch_if_due(self, *_: object) -> None:
        if not self._branches or self._branches[-1].after != self._log.count:
            return
        branch = self._branches.pop()
        # With the step mixed in, a seed that is used twice repeats no draws, and so no ids.
        self.seed = int.from_bytes(sha256(f"{branch.seed}@{branch.after}".encode()).digest()[:8])
        self._first_draws, self.scripts = {}, {}
        for picker in self._pickers.values():
            picker.script = None
        for listener in tuple(self._listeners):
            listener()
