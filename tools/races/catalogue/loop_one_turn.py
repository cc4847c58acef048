"""One turn of 200 stores a wrong value for a moment, in the same code as the others."""

import sys
from types import SimpleNamespace

from together import together


def main(fixed):
    gauge = SimpleNamespace(level=1)

    def measure():
        for step in range(200):
            level = abs(step - 137)
            gauge.level = max(level, 1) if fixed else level

    def display():
        return 100 / gauge.level

    together(measure, display)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
