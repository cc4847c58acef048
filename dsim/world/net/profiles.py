"""How fast a network is, and the timeouts that suit it."""

from dataclasses import dataclass, replace

from dsim_traces.durations import MS, format_duration
from dsim_traces.errors import UsageError

# The least and the most, in microseconds. Draws from it are uniform and include both.
Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Profile:
    delay: Span
    election_timeout: Span
    heartbeat: int
    loss: float = 0.0

    def __post_init__(self) -> None:
        check_span("the delay", self.delay)
        check_span("the election timeout", self.election_timeout, least=1)
        check_span("the heartbeat", (self.heartbeat, self.heartbeat), least=1)
        check_rate("the loss", self.loss)


def check_span(name: str, span: Span, least: int = 0) -> None:
    if not isinstance(span, tuple) or [type(end) for end in span] != [int, int]:
        raise UsageError(f"{name} takes whole microseconds, such as (dsim.MS, 5 * dsim.MS)")
    if span[0] < least:
        raise UsageError(f"{name} cannot be under {format_duration(least)}")
    if span[0] > span[1]:
        low, high = map(format_duration, span)
        raise UsageError(f"{name} has a minimum of {low}, above its maximum of {high}")


def check_rate(name: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise UsageError(f"{name} is a share from 0 to 1, not {rate}")


PROFILES = {
    "lan": Profile((1 * MS, 5 * MS), (50 * MS, 100 * MS), 20 * MS),
    "wan": Profile((30 * MS, 100 * MS), (300 * MS, 600 * MS), 100 * MS),
    "global": Profile((100 * MS, 300 * MS), (1000 * MS, 2000 * MS), 300 * MS),
}


def profile_named(name: str, **overrides: object) -> Profile:
    """Overrides that are None are left out."""
    if name not in PROFILES:
        raise UsageError(f"there is no profile {name!r}. Choose from: {', '.join(PROFILES)}")
    # Settings that come from JSON, such as a trace's options, have lists for pairs.
    given = {k: tuple(v) if type(v) is list else v for k, v in overrides.items() if v is not None}
    return replace(PROFILES[name], **given)  # type: ignore[arg-type]
