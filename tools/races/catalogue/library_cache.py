"""Two threads fill a cachetools cache that was given no lock."""

import sys
import threading

import cachetools
from together import together


def main(fixed):
    cache = cachetools.LRUCache(2)

    @cachetools.cached(cache, lock=threading.Lock() if fixed else None)
    def square(number):
        return number * number

    together(lambda: [square(n) for n in (1, 2)], lambda: [square(n) for n in (3, 4)])
    assert len(cache) == cache.currsize == 2


if __name__ == "__main__":
    main("--fixed" in sys.argv)
