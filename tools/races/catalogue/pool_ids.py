"""Tasks in a thread pool take their ids from the length of a list."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext


def main(fixed):
    rows = []
    guard = threading.Lock() if fixed else nullcontext()

    def insert(name):
        with guard:
            number = len(rows)
            rows.append(name)
        return number

    with ThreadPoolExecutor(3) as pool:
        numbers = list(pool.map(insert, "abcd"))
    assert sorted(numbers) == [0, 1, 2, 3]


if __name__ == "__main__":
    main("--fixed" in sys.argv)
