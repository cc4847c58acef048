"""Has `os.urandom`, `uuid` and the global generators of `random` and NumPy follow the seed."""

import _random
import os
import random
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from dsim.patching.current import ActiveRun, current
from dsim.patching.imports import is_importing_library
from dsim.patching.ownership import Owner, owner_of_module
from dsim.patching.patcher import Patch, during_runs

_real_urandom = os.urandom
_real_seed = _random.Random.seed
_tempfile = vars(tempfile)
# What `uuid` remembers so that its ids only grow. It is of the real clock.
_LAST_UUIDS = {"_last_timestamp_v6": None, "_last_timestamp_v7": None, "_last_counter_v7": 0}
# The bit for multicast says that no network card has this address.
_NODE = 0x0100_0000_0001


def _bytes_for_caller(run: ActiveRun, purpose: str, size: int) -> bytes:
    """Each module has a stream, so that what a library does only once moves no other's draws."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (
        frame.f_globals.get("__package__") == __package__
        or owner_of_module(frame.f_globals) is Owner.STANDARD
    ):
        frame = frame.f_back
    if frame is None or owner_of_module(frame.f_globals) is Owner.DSIM:
        module = "python"
    else:
        is_users = owner_of_module(frame.f_globals) is Owner.USER
        # The name of the user's module depends on how it was loaded.
        module = frame.f_code.co_qualname if is_users else frame.f_globals.get("__name__", "")
    return run.sim.choices.stream(f"{purpose} {module}").randbytes(size)


def _seed(run: ActiveRun, generator: Any, seed: object = None, /) -> None:
    if seed is None and not is_importing_library():
        seed = int.from_bytes(_bytes_for_caller(run, "random.seed", 16))
    _real_seed(generator, seed)


def _temporary_name(names: Any) -> Any:
    run = current.run
    # Another sequence finds the temporary folder, once in a process.
    if run is None or is_importing_library() or names is not _tempfile["_name_sequence"]:
        return _TEMPORARY_NAME.displaced(names)
    drawn = _bytes_for_caller(run, "tempfile", 8)
    return "".join(names.characters[byte % len(names.characters)] for byte in drawn)


_TEMPORARY_NAME = Patch(_tempfile["_RandomNameSequence"], "__next__", _temporary_name)


def _urandom(run: ActiveRun, size: int) -> bytes:
    if current.importing is Owner.USER and run.thread is not None:
        return _bytes_for_caller(run, "import", size)  # Each process imports these afresh.
    # Any other import happens in a process's first run only, and may be making a real secret.
    if current.importing is not None:
        return _real_urandom(size)
    return run.sim.choices.entropy().randbytes(size)


def entropy_patches() -> Iterator[Patch]:
    # uuid4, secrets and SystemRandom all draw from this.
    yield during_runs(os, "urandom", _urandom)
    yield during_runs(
        uuid, "uuid1", lambda run, *_, **__: uuid.UUID(bytes=_urandom(run, 16), version=1)
    )
    yield during_runs(uuid, "getnode", lambda _: _NODE)
    yield from (Patch(uuid, name, v) for name, v in _LAST_UUIDS.items() if hasattr(uuid, name))
    # `random.Random()` and `random.seed()` end here, where C would ask the operating system.
    yield during_runs(_random.Random, "seed", _seed, copies=False)
    yield _TEMPORARY_NAME


@contextmanager
def seeded_generators(run: ActiveRun) -> Iterator[None]:
    # NumPy imports this part on first use, which would be too late to seed it.
    numpy = getattr(sys.modules.get("numpy"), "random", None)
    state, numpy_state = random.getstate(), numpy and numpy.get_state(legacy=False)
    choices = run.sim.choices

    def seed() -> None:
        random.seed(f"{choices.seed}/random")
        if numpy:
            numpy.seed(divmod(choices.seed % 2**64, 2**32))

    try:
        seed()
        choices.on_branch(seed)
        yield
    finally:
        random.setstate(state)
        if numpy:
            numpy.set_state(numpy_state)
