"""A consumer waits under `if`, and another takes the item that woke it."""

import sys
import threading

from together import together


def main(fixed):
    changed, items = threading.Condition(), []

    def consume():
        with changed:
            if not items:
                changed.wait()
            while fixed and not items:
                changed.wait()
            items.pop()

    def produce():
        for item in range(2):
            with changed:
                items.append(item)
                changed.notify()

    together(consume, consume, produce)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
