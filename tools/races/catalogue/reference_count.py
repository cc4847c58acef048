"""The count is lowered under a lock and tested outside it, so a file closes twice."""

import sys
import threading
from types import SimpleNamespace

from together import together


def main(fixed):
    handle = SimpleNamespace(users=3, closes=[])
    lock = threading.Lock()

    def release():
        with lock:
            handle.users -= 1
            left = handle.users
        if (left if fixed else handle.users) == 0:
            handle.closes.append("closed")

    together(release, release, release)
    assert handle.closes == ["closed"]


if __name__ == "__main__":
    main("--fixed" in sys.argv)
