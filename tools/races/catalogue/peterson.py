"""Peterson's spin lock, with its first two steps in the wrong order."""

import sys
from types import SimpleNamespace

from together import together


def main(fixed):
    wants, state = [False, False], SimpleNamespace(turn=0, inside=0)

    def enter(me):
        other = 1 - me
        if fixed:
            wants[me] = True
        state.turn = other
        wants[me] = True
        while wants[other] and state.turn == other:
            pass
        state.inside += 1
        assert state.inside == 1
        state.inside -= 1
        wants[me] = False

    together(lambda: enter(0), lambda: enter(1))


if __name__ == "__main__":
    main("--fixed" in sys.argv)
