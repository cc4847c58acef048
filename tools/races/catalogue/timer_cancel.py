"""A reply and its time-out come together, and both settle the request."""

import sys
import threading
import time
from contextlib import nullcontext


def main(fixed):
    outcomes = []
    guard = threading.Lock() if fixed else nullcontext()

    def settle(outcome):
        with guard:
            if not outcomes:
                outcomes.append(outcome)

    timer = threading.Timer(2, settle, ["timed out"])
    timer.start()
    time.sleep(2)
    timer.cancel()
    settle("answered")
    timer.join()
    assert len(outcomes) == 1


if __name__ == "__main__":
    main("--fixed" in sys.argv)
