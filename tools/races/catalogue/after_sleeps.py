"""Threads that sleep equally long then update one total."""

import sys
import threading
import time
from contextlib import nullcontext
from types import SimpleNamespace

from together import together


def main(fixed):
    order = SimpleNamespace(total=0)
    guard = threading.Lock() if fixed else nullcontext()

    def fetch_price():
        time.sleep(0.25)
        with guard:
            order.total += 5

    together(fetch_price, fetch_price)
    assert order.total == 10


if __name__ == "__main__":
    main("--fixed" in sys.argv)
