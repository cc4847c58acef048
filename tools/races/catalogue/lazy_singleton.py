"""Two threads both find no client, and each makes one."""

import sys
import threading
from contextlib import nullcontext

from together import together


def main(fixed):
    client, seen = None, []
    guard = threading.Lock() if fixed else nullcontext()

    def use():
        nonlocal client
        with guard:
            if client is None:
                client = object()
        seen.append(client)

    together(use, use)
    assert seen[0] is seen[1]


if __name__ == "__main__":
    main("--fixed" in sys.argv)
