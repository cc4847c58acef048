"""Runs a user's Model behind the Spec seam, and turns its mistakes into clear errors."""

import traceback
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from types import GeneratorType
from typing import Any, ClassVar

from dsim_traces.errors import InputError, UsageError
from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Call, Decision, State
from dsim_verify.linearizability.moves import Machine
from dsim_verify.linearizability.search import search
from dsim_verify.linearizability.spec import DEFAULT, Spec
from dsim_verify.linearizability.unknown_result import ResultNeededError, UnknownResult, guesses
from dsim_verify.linearizability.user_model import Model, Refuse
from dsim_verify.linearizability.user_probe import Probe
from dsim_verify.linearizability.user_states import Held, snapshot
from dsim_verify.linearizability.values import frozen, shown

_OUR_FOLDER = Path(__file__).parent
_OUTCOMES_PER_WATCH = 256


class _ProcessMattersError(BaseException):
    """The step asked which process called, while the search took all for the same."""


class _Op:
    """An operation as the user's functions see it."""

    __slots__ = ("_process", "_spec", "f", "key", "result", "timed_out", "value")

    def __init__(self, spec: "UserSpec", call: Call, result: Any) -> None:
        operation = call.operation
        self._spec, self._process = spec, operation.process
        self.f, self.key, self.value = operation.f, operation.key, operation.value
        self.result, self.timed_out = result, not call.has_result

    @property
    def process(self) -> Json:
        if self._spec.anonymous:
            raise _ProcessMattersError
        return self._process

    def __repr__(self) -> str:
        return f"op(f={self.f!r}, key={self.key!r}, value={self.value!r}, result={self.result!r})"


class UserSpec(Spec):
    description = "The user's own"
    functions: ClassVar[dict[str, str]] = {}
    how_to_observe = (
        "The model accepted each with other results and in other states too. Have the clients "
        "read, and have the model raise dsim.Refuse for a wrong op.result"
    )

    def __init__(self, model: Model, initial: Json = DEFAULT, name: str | None = None) -> None:
        self.model = model
        self.name = name or str(getattr(model.step, "__name__", "your own"))
        # While this is set, the search counts calls from different processes as twins.
        self.anonymous = False
        # Called before each step, since one may be slow. It can raise BudgetSpentError.
        self.watch: Callable[[], None] = lambda: None
        self._process_matters = False
        self._has_refused = False
        # Something that the step returned, and perhaps meant as a refusal.
        self._doubtful: str | None = None
        reads = [model.reads] if isinstance(model.reads, str) else model.reads
        self._reads = {f.lower() for f in reads}
        try:
            self.initial = Held(model.initial if initial is DEFAULT else initial)
        except (TypeError, RecursionError) as error:
            raise UsageError(f"the model's initial state cannot be compared: {error}") from None
        self._probe = Probe(self.initial)

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        return frozen([operation.key, operation.value]), frozen(operation.result)

    def calls(self, operations: Iterable[Operation]) -> list[Call]:
        calls = []
        for op in operations:
            if op.status != "fail":
                ok = op.status == "ok"
                returned: Any = op.completed if ok else NEVER
                calls.append(Call(op.f, *self.read(op.f, op), ok, op.invoked, returned, op))
        return calls

    def split(self, calls: list[Call]) -> Iterable[tuple[Spec, list[Call]]]:
        if self.model.key is None:
            return [(self, calls)]
        parts: dict[Hashable, list[Call]] = {}
        for call in calls:
            parts.setdefault(self.part_of(call), []).append(call)
        return [(self, part) for part in parts.values()]

    def part_of(self, call: Call) -> Hashable:
        key = self.model.key
        if key is None:
            return None
        result = call.operation.result if call.has_result else UnknownResult([])
        try:
            return snapshot(key(_Op(self, call, result)))
        except (Exception, ResultNeededError) as error:
            raise _raised(key, call, error) from error

    def observes(self, call: Call) -> bool:
        """Only the model knows, and it is asked until any call does."""
        return self._probe.has_observed

    def is_read(self, call: Call) -> bool:
        return call.f in self._reads

    def shortcut(self, calls: list[Call], budget: Budget) -> Decision | None:
        """The search with more twins, which is right as long as the step asks for no process."""
        if self._process_matters:
            return None
        self.anonymous = True
        try:
            return search(super().machine(calls), budget)
        except _ProcessMattersError:
            self._process_matters = True
            return None
        finally:
            self.anonymous = False

    def machine(self, calls: list[Call]) -> Machine:
        machine = super().machine(calls)
        for move in machine.moves:
            move.twin = move.twin, frozen(move.call.operation.process)
        return machine

    def step(self, state: State, call: Call) -> Iterable[State]:
        assert isinstance(state, Held)
        if call.has_result:
            accepted = self._attempt(state, call, call.operation.result)[0]
            if not self._probe.has_observed:
                self._probe.consider(self._supposing, state, call, accepted)
            return accepted
        after: list[Held] = []
        try:
            for guess in guesses():
                after += self._attempt(state, call, guess)[0]
        except ResultNeededError as error:
            raise _raised(self.model.step, call, error) from None
        # No stand-in can answer `op.result is None`. A step may well choke on these.
        for constant in (None, True, False):
            with suppress(_StepRaisedError):
                after += self._attempt(state, call, constant)[0]
        return list(dict.fromkeys(after))

    def refusal(self, state: State, call: Call) -> str:
        assert isinstance(state, Held)
        reason = self._attempt(state, call, call.operation.result)[1]
        return reason or f"the model refuses it in the state {self.show(state)}"

    def plain(self, state: State) -> Json:
        assert isinstance(state, Held)
        return state.value

    def _supposing(self, state: Held, call: Call, result: Any) -> list[Held] | Exception:
        """A step that the history does not have, so what it raises is no mistake."""
        try:
            return self._run_step(state, call, result)[0]
        except _StepRaisedError as error:
            return error.__cause__ if isinstance(error.__cause__, Exception) else error

    def _run_step(self, state: Held, call: Call, result: Any) -> tuple[list[Held], str]:
        """The next states, and the reason if there are none."""
        step, after, reason = self.model.step, [], ""
        self.watch()
        try:
            outcome = step(state.value, _Op(self, call, result))
            for each in outcome if isinstance(outcome, GeneratorType) else (outcome,):
                if isinstance(each, Refuse) or each is Refuse:
                    reason = "" if each is Refuse else str(each)
                else:
                    after.append(Held(each))
                    if len(after) % _OUTCOMES_PER_WATCH == 0:
                        self.watch()
        except BudgetSpentError:
            raise
        except Refuse as refusal:
            reason = str(refusal)
        except Exception as error:
            raise _raised(step, call, error) from error
        if snapshot(state.value) != state.content:
            raise _mistake(step, call, "changed the state that it was given. Return a new one")
        if self.read(call.f, call.operation) != (call.value, call.result):
            raise _mistake(step, call, "changed the operation that it was given")
        return after, reason

    def _attempt(self, state: Held, call: Call, result: Any) -> tuple[list[Held], str]:
        after, reason = self._run_step(state, call, result)
        if call.f in self._reads and any(each != state for each in after):
            cause = f'returned another state, but "{call.f}" is among its reads'
            raise _mistake(self.model.step, call, cause)
        if not after:
            self._has_refused = True
        elif not self._doubtful and call.has_result:
            self._doubtful = _as_a_refusal(after[0].value, state.value)
        return after, reason

    def doubts(self) -> list[str]:
        """About a check that has found nothing."""
        if self._has_refused or not self._doubtful:
            return []
        return [
            f"the model refused nothing, and returned {self._doubtful}, which counts as the next "
            "state. To refuse an operation, raise dsim.Refuse"
        ]


def _as_a_refusal(returned: object, state: object) -> str | None:
    if (returned is None or returned is False) and type(state) is not type(returned):
        return str(returned)
    is_pair = type(returned) is tuple and len(returned) == 2 and type(returned[0]) is bool
    return "a bool and a state" if is_pair and type(state) is not tuple else None


class _StepRaisedError(InputError):
    """The user's function raised."""


def _raised(function: Callable[..., Any], call: Call, error: BaseException) -> InputError:
    cause = f"raised {type(error).__name__}: {error}"
    if isinstance(error, ResultNeededError):
        cause = (
            "needs the result of an operation that timed out, which can only be compared. "
            "Test op.timed_out first"
        )
    file, line = _place(function)
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == file and Path(file).parent != _OUR_FOLDER:
            line = frame.lineno
    return _StepRaisedError(file, line, _about(call, cause))


def _mistake(function: Callable[..., Any], call: Call, cause: str) -> InputError:
    return InputError(*_place(function), _about(call, cause))


def _place(function: Callable[..., Any]) -> tuple[str, int | None]:
    code = getattr(function, "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else (repr(function), None)


def _about(call: Call, cause: str) -> str:
    op = call.operation
    return f"on {op.f} {shown(op.value)} (line {op.invoked_at:,} of the history), the model {cause}"
