"""Producers and consumers share a condition, and `notify` wakes the wrong kind."""

import sys
import threading

from together import together


def main(fixed):
    changed, slot = threading.Condition(), []
    signal = changed.notify_all if fixed else changed.notify

    def produce():
        for item in range(2):
            with changed:
                while slot:
                    changed.wait()
                slot.append(item)
                signal()

    def consume():
        with changed:
            while not slot:
                changed.wait()
            slot.pop()
            signal()

    together(produce, consume, consume)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
