"""Gives each simulated process its own event loop policy, and so its own current loop."""

import asyncio
from collections.abc import Iterator
from typing import Any

from dsim.patching.patcher import Patch
from dsim.runtimes.threads.thread import running

# Python 3.14 has made these private.
_PREFIX = "_" if hasattr(asyncio.events, "_get_event_loop_policy") else ""


class _Policy:
    """The one that is in force in a process."""

    def __init__(self, chosen: Any = None) -> None:
        default = getattr(asyncio.unix_events, f"{_PREFIX}DefaultEventLoopPolicy")
        self.chosen = chosen or default()


class _Forwarder:
    """asyncio's C code reads the module's variable, so this takes the place of its value."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_get_policy(), name)


def _get_policy() -> Any:
    if (thread := running.thread) is None:
        return _VARIABLE.displaced or _outside.chosen
    slots = thread.process.slots
    return (slots.find(_Policy) or slots.put(_Policy, _Policy())).chosen


def _set_policy(policy: Any) -> None:
    if policy is not None and not hasattr(policy, "new_event_loop"):
        raise TypeError(f"policy must be an event loop policy or None, not {type(policy).__name__}")
    if (thread := running.thread) is None:
        _VARIABLE.displaced = policy
    else:
        thread.process.slots.put(_Policy, _Policy(policy))


_VARIABLE = Patch(asyncio.events, "_event_loop_policy", _Forwarder())
# For code outside simulated threads, if the real process has no policy yet.
_outside = _Policy()


def policy_patches() -> Iterator[Patch]:
    yield _VARIABLE
    yield Patch(asyncio.events, f"{_PREFIX}get_event_loop_policy", _get_policy, copies=True)
    yield Patch(asyncio.events, f"{_PREFIX}set_event_loop_policy", _set_policy, copies=True)
