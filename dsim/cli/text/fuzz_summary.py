"""How the result of a search reads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import TypeVar

from dsim.cli.scenario_flags import script_words
from dsim.cli.text.terminal import command
from dsim.kernel.engine import DEFAULT_MAX_STEPS
from dsim.kernel.streams import DEFAULT_GENERATOR
from dsim.runs.hash_seed import is_script
from dsim.runs.loading import drawn_faults, is_own_code
from dsim.search.fuzz.jobs import Failure, Undecided
from dsim.search.fuzz.search import FuzzResult
from dsim.search.fuzz.target import Target
from dsim_traces.records import MAX_SEED
from dsim_traces.violations import violation_lines

_MAX_GROUPS = 8
_MAX_SEEDS = 10
_MAX_EVIDENCE_LINES = 30
_MAX_LINE = 500
_MAX_WARNINGS = 5
# A parameter of one of these names is not reached by its flag.
_TAKEN = frozenset({"seed", "seeds", "faults", "drawn", "set", "json", "help"})

T = TypeVar("T")


class Commands:
    """The commands to paste, with all that the user fixed."""

    def __init__(self, target: Target, faults: str) -> None:
        self.name = target.scenario.name
        self._source = str(target.source)
        self.is_shared = target.is_shared
        self._target = target
        self._flags: list[str] = []
        lists = ("args", "fresh") if is_script(target.source) else ()
        for name, value in target.fixed.items():
            if name in lists:
                continue
            parameter = target.scenario.parameters[name]
            if name in _TAKEN or (parameter.kind == "switch" and value not in ("true", "false")):
                self._flags += ["--set", f"{name}={value}"]
            else:
                self._flags += [parameter.flag, str(value)]
        for flag, value, default in (
            ("--faults", faults, drawn_faults(target.source, target.fixed)),
            ("--generator", target.generator, DEFAULT_GENERATOR),
            ("--max-steps", target.max_steps, DEFAULT_MAX_STEPS),
        ):
            if value != default:
                self._flags += [flag, str(value)]
        if lists:
            self._flags += script_words(target.scenario.resolve(target.fixed))

    def run(self, seed: int) -> str:
        return self._on_seed("run", seed)

    def audit(self, seed: int) -> str:
        return self._on_seed("audit", seed)

    def _on_seed(self, name: str, seed: int) -> str:
        which = ["--faults", str(self._target.faults_of(seed))] if self.is_shared else []
        return command(name, self._source, "--seed", str(seed), "--drawn", *which, *self._flags)

    def on_trace(self, name: str, trace: str, *more: str) -> str:
        code = ["--scenario", self._source] if is_own_code(self._source) else []
        return command(name, f"./{trace}" if trace.startswith("-") else trace, *more, *code)


def fuzz_json(result: FuzzResult, commands: Commands) -> dict[str, object]:
    failures = [
        {
            "seed": failure.seed,
            "property": failure.property,
            "trace": failure.trace,
            "hash": failure.hash,
            "step": failure.violation.step,
            "message": failure.violation.message,
            "reproduced": failure.reproduced,
            "command": commands.run(failure.seed),
        }
        for failure in result.failures
    ]
    return {
        **vars(result),
        "failures": failures,
        "unknown": [asdict(each) for each in result.unknown],
        "wall_s": round(result.wall_s, 3),
        "cpu_s": round(result.cpu_s, 3),
    }


def fuzz_lines(result: FuzzResult, commands: Commands, seeds: range) -> list[str]:
    rate = result.runs / max(result.wall_s, 1e-3)
    lines = [
        f"{commands.name}, seeds {seeds.start}..{result.next_seed}: {_count(result.runs, 'run')} "
        f"in {result.wall_s:,.1f} s, {rate:,.{2 if rate < 1 else 0}f} a second, "
        f"{result.cpu_s:,.1f} CPU seconds"
    ]
    lines += outcome_lines(result, commands)
    if result.ending in ("budget", "interrupted"):
        why = "The time budget is spent." if result.ending == "budget" else "Interrupted."
        end = "" if seeds.stop > MAX_SEED else seeds.stop
        more = f" Go on with --seeds {result.next_seed}..{end}" if result.next_seed in seeds else ""
        if more and commands.is_shared:
            more += ", and --faults swarm or --faults adversary"
        lines.append(why + more)
    return lines


def outcome_lines(result: FuzzResult, commands: Commands | None) -> list[str]:
    lines = []
    by_property = _grouped(result.failures, lambda failure: failure.property)
    for failures in by_property[:_MAX_GROUPS]:
        lines += _failure_lines(failures, commands)
    by_reason = _grouped(result.unknown, lambda each: each.reason)
    for undecided in by_reason[:_MAX_GROUPS]:
        lines.append(f"UNKNOWN  {_seed_list(undecided)}")
        lines.append(f"  {undecided[0].reason}")
        lines += [f"  Run it:     {commands.run(undecided[0].seed)}"] if commands else []
    for groups, noun in ((by_property, "broken properties"), (by_reason, "causes of unknown")):
        if len(groups) > _MAX_GROUPS:
            lines.append(f"And {len(groups) - _MAX_GROUPS:,} more {noun}. --json lists them all.")
    if result.verdict == "ok":
        lines.append(f"OK  {', '.join(result.checked) or 'no exception'}")
    elif result.verdict == "unknown" and result.unexercised:
        lines.append(f"UNKNOWN  no seed exercised {', '.join(result.unexercised)}")
    if result.verdict != "violated":
        lines += [f"  Not checked: {name} (needs {it})" for name, it in result.unchecked.items()]
    if result.unreached:
        lines.append(f"  No run reached: {', '.join(result.unreached)}")
    lines += [f"  {warning}" for warning in result.warnings[:_MAX_WARNINGS]]
    return lines


def not_deterministic(result: FuzzResult, commands: Commands) -> list[str]:
    differing = [failure for failure in result.failures if failure.reproduced is False]
    if not differing:
        return []
    return [
        f"WARNING: THE SCENARIO IS NOT DETERMINISTIC. A second run of {_seed_list(differing)} "
        "differed from the one that failed.",
        "  The failure did happen, but its seed may not bring it back. Look for state left over",
        "  from an earlier run (a global, a class attribute), the clock, or unseeded randomness.",
        f"  Find it:    {commands.audit(differing[0].seed)}",
    ]


def _failure_lines(failures: list[Failure], commands: Commands | None) -> list[str]:
    first = failures[0]
    evidence = violation_lines(first.violation)
    lines = [it if len(it) <= _MAX_LINE else f"{it[:_MAX_LINE]}..." for it in evidence]
    if len(lines) > _MAX_EVIDENCE_LINES:
        lines[_MAX_EVIDENCE_LINES // 2 : -_MAX_EVIDENCE_LINES // 2] = ["    ..."]
    lines.append(f"  Found in:   {_seed_list(failures)}")
    if commands is None:
        return [*lines, f"  Trace:      {first.trace}"] if first.trace else lines
    lines.append(f"  Run it:     {commands.run(first.seed)}")
    if first.trace:
        small = first.trace.removesuffix(".jsonl.gz") + ".small.jsonl.gz"
        lines.append(f"  Reproduce:  {commands.on_trace('replay', first.trace)}")
        lines.append(f"  Shrink it:  {commands.on_trace('shrink', first.trace, '-o', small)}")
    return lines


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> list[list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _seed_list(runs: Sequence[Failure | Undecided]) -> str:
    listed = ", ".join(str(each.seed) for each in runs[:_MAX_SEEDS])
    more = f" and {len(runs) - _MAX_SEEDS:,} more" if len(runs) > _MAX_SEEDS else ""
    return f"seed{'s' if len(runs) > 1 else ''} {listed}{more}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
