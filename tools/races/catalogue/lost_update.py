"""Two threads add to a counter. The read and the write are on one line."""

import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from together import together


def main(fixed):
    stats = SimpleNamespace(hits=0)
    guard = threading.Lock() if fixed else nullcontext()

    def count():
        with guard:
            stats.hits += 1

    together(count, count)
    assert stats.hits == 2


if __name__ == "__main__":
    main("--fixed" in sys.argv)
