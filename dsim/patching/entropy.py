"""Has `os.urandom`, `uuid` and the global generators of `random` and NumPy follow the seed."""

import os
import random
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from dsim.patching.current import ActiveRun, current
from dsim.patching.patcher import Patch, during_runs

_real_urandom = os.urandom


def _urandom(run: ActiveRun, size: int) -> bytes:
    # An import happens in a process's first run only, and may be making a real secret.
    if current.importing is not None:
        return _real_urandom(size)
    return run.sim.choices.entropy().randbytes(size)


def entropy_patches() -> Iterator[Patch]:
    # uuid4, secrets and SystemRandom all draw from this.
    yield during_runs(os, "urandom", _urandom)
    yield during_runs(
        uuid, "uuid1", lambda run, *_, **__: uuid.UUID(bytes=_urandom(run, 16), version=1)
    )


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
