"""Collects a run's figures, so that a mistake in one loses neither the others nor the run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from dsim.kernel.exceptions import plain_text, summary, user_traceback
from dsim.kernel.payloads import capture
from dsim_traces.steps import Json


@dataclass
class Stats:
    values: dict[str, Json] = field(default_factory=dict)
    # The exceptions that sources raised. Any of them may have been a check that failed.
    errors: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def collect_stats(sources: Iterable[Callable[[], object]]) -> Stats:
    stats = Stats()
    for source in sources:
        try:
            figures = source()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            text = f"A function given to sim.stats() raised {summary(error)}"
            lines = user_traceback(error).splitlines()
            places = [line for line in lines if line.startswith("File")]
            stats.errors.append(". ".join([text, *places[-1:]]))
            continue
        if not isinstance(figures, Mapping):
            kind = type(figures).__name__
            stats.errors.append(f"A function given to sim.stats() returned a {kind}, not a dict.")
            continue
        for key, value in figures.items():
            name = plain_text(str(key))
            try:
                stats.values[name] = capture(value, 1)[0]
            except Exception as error:
                stats.left_out.append(f'The stat "{name}" was left out. {summary(error)}')
    return stats
