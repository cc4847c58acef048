"""Measures how many mutants of Raft and Multi-Paxos the search finds, and how soon.

    .venv/bin/python tools/mutants [PATTERN...] [--half tuning] [--results FILE]

Tune the search and the checkers on one half only, and report the other. labels.toml says of
survivors whether they are harmless.
"""

import json
import tomllib
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import median

from generator import HALVES, Mutant, mutants
from trial import Trial, search

LABELS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text(encoding="utf-8"))


def main() -> None:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="a part of a name")
    parser.add_argument("--half", choices=HALVES)
    parser.add_argument("--sample", type=int, metavar="N", help="only N, chosen by their hashes")
    parser.add_argument("--budget", type=float, default=20, help="CPU seconds for each mutant")
    parser.add_argument(
        "--faults", choices=("swarm", "adversary"), help="in place of the default search"
    )
    parser.add_argument("--results", type=Path, help="a file to add results to, and resume from")
    parser.add_argument("--harmless", action="store_true", help="also run the harmless ones")
    parser.add_argument("--list", action="store_true", help="print the mutants, and run none")
    arguments = parser.parse_args()
    if arguments.budget <= 0 or (arguments.sample is not None and arguments.sample < 1):
        parser.error("--budget and --sample must be above 0")
    if not (chosen := _chosen(arguments)):
        parser.error("no mutant matches. --harmless adds those that are labelled harmless")
    if arguments.list:
        for mutant in chosen:
            print(f"{mutant.name}  ({mutant.half}, {_label(mutant.name)})  {mutant.change}")
        return
    earlier = _earlier(arguments.results, arguments.faults, arguments.budget)
    trials = {}
    for mutant in chosen:
        trial = earlier.get(mutant.name)
        if trial is None:
            trial = search(mutant, arguments.faults, arguments.budget)
            if arguments.results:
                with arguments.results.open("a", encoding="utf-8") as file:
                    print(json.dumps(asdict(trial)), file=file)
        trials[mutant] = trial
        outcome = trial.property or f"SURVIVED ({_label(mutant.name)})  {mutant.change}"
        print(f"{trial.cpu_s:6.2f} s  {mutant.name}  {outcome}", flush=True)
    for half in HALVES:
        _summarize(half, [trial for mutant, trial in trials.items() if mutant.half == half])


def _label(name: str) -> str:
    return next((label for label in ("harmless", "wrong") if name in LABELS[label]), "unlabelled")


def _chosen(arguments: Namespace) -> list[Mutant]:
    return [
        mutant
        for mutant in mutants()
        if any(pattern in mutant.name for pattern in arguments.patterns or [""])
        and arguments.half in (None, mutant.half)
        and (arguments.harmless or _label(mutant.name) != "harmless")
    ][: arguments.sample]


def _earlier(results: Path | None, faults: str | None, budget_s: float) -> dict[str, Trial]:
    """The results that settle a mutant at this budget. A shorter search in vain does not."""
    lines = results.read_text(encoding="utf-8").splitlines() if results and results.exists() else []
    settled = {}
    for trial in (Trial(**json.loads(line)) for line in lines):
        if trial.faults != faults:
            continue
        if trial.property and trial.cpu_s <= budget_s:
            settled[trial.name] = trial
        elif trial.cpu_s >= budget_s:
            settled.setdefault(trial.name, Trial(trial.name, faults, budget_s))
    return settled


def _summarize(half: str, trials: list[Trial]) -> None:
    """A survivor counts as wrong unless it is labelled harmless."""
    wrong = [trial for trial in trials if trial.property or _label(trial.name) != "harmless"]
    if not wrong:
        return
    times = defaultdict(list)
    for trial in wrong:
        if trial.property:
            times[trial.property].append(trial.cpu_s)
    found = sum(map(len, times.values()))
    print(f"\nThe {half} half: found {found} of {len(wrong)} ({found / len(wrong):.0%}).\n")
    print("| property | mutants | median CPU s | most CPU s |\n|---|---|---|---|")
    for name, each in sorted(times.items(), key=lambda item: -len(item[1])):
        print(f"| {name} | {len(each)} | {median(each):.2f} | {max(each):.2f} |")
    for trial in wrong:
        if _label(trial.name) == "harmless":
            print(f"{trial.name} is labelled harmless, yet it broke {trial.property}.")


if __name__ == "__main__":
    main()
