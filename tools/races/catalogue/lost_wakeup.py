"""The flag is tested outside the lock, so the signal can come before the wait."""

import sys
import threading
from types import SimpleNamespace

from together import together


def main(fixed):
    changed, job = threading.Condition(), SimpleNamespace(is_done=False)

    def wait():
        if not job.is_done:
            with changed:
                if not (fixed and job.is_done):
                    changed.wait()

    def finish():
        with changed:
            job.is_done = True
            changed.notify()

    together(wait, finish)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
