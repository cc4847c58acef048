"""Searches one mutant for a CPU budget, in a process of its own, since a mutant may never halt."""

import multiprocessing
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection

from generator import Mutant

from dsim.search.fuzz.inline import Inline
from dsim.search.fuzz.search import Search
from dsim.search.fuzz.target import Target


@dataclass(frozen=True)
class Trial:
    name: str
    faults: str | None
    cpu_s: float
    # The property that was violated, or None if the mutant survived.
    property: str | None = None
    seed: int | None = None
    step: int | None = None


def search(mutant: Mutant, faults: str | None, budget_s: float) -> Trial:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_search, args=(mutant, faults, budget_s, writer))
    process.start()
    writer.close()
    try:
        return reader.recv()
    except EOFError:
        raise SystemExit(f"the search of {mutant.name} ended with no result") from None
    finally:
        process.kill()
        process.join()


def _search(mutant: Mutant, faults: str | None, budget_s: float, writer: Connection) -> None:
    def give_up(*_: object) -> None:
        """The parent ends this process. An exception would pass for one of the mutant's own."""
        writer.send(Trial(mutant.name, faults, budget_s))

    # As `dsim fuzz` has it when it is given neither seeds nor faults.
    target = Target(mutant.scenario(), faults=faults or "swarm", is_shared=faults is None)
    began = time.process_time()
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, budget_s)
    failure = Search(target, range(2**40)).run(Inline(target)).failures[0]
    signal.setitimer(signal.ITIMER_PROF, 0)
    cpu_s = round(time.process_time() - began, 3)
    step = failure.violation.step
    writer.send(Trial(mutant.name, faults, cpu_s, failure.property, failure.seed, step))
