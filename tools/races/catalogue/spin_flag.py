"""A flag is raised before the data that it announces is there."""

import sys
from types import SimpleNamespace

from together import together


def main(fixed):
    box = SimpleNamespace(is_ready=False, value=None)

    def publish():
        box.is_ready = not fixed
        box.value = 42
        box.is_ready = True

    def consume():
        while not box.is_ready:
            pass
        assert box.value == 42

    together(publish, consume)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
