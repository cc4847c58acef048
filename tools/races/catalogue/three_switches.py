"""A reader must see each of three states of a job in turn, a bug of depth over three."""

import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from together import together


def main(fixed):
    job = SimpleNamespace(state="new")
    guard = threading.Lock() if fixed else nullcontext()

    def advance():
        with guard:
            job.state = "queued"
            job.state = "running"
            job.state = "done"

    def watch():
        with guard:
            seen = job.state, job.state, job.state
        assert seen != ("new", "queued", "running")

    together(advance, watch)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
