"""Five philosophers each take the left fork first."""

import sys
import threading

from together import together


def main(fixed):
    forks = [threading.Lock() for _ in range(5)]

    def philosopher(seat):
        left, right = seat, (seat + 1) % 5
        if fixed:
            left, right = sorted((left, right))

        def dine():
            with forks[left], forks[right]:
                pass

        return dine

    together(*map(philosopher, range(5)))


if __name__ == "__main__":
    main("--fixed" in sys.argv)
