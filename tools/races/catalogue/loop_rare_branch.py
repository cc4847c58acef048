"""In one turn of 500, a log is swapped and is briefly missing."""

import sys
from types import SimpleNamespace

from together import together


def main(fixed):
    log = SimpleNamespace(file=[], lines=0)

    def write():
        for _ in range(500):
            log.lines += 1
            if log.lines == 377:
                if not fixed:
                    log.file = None
                log.file = []

    def flush():
        assert log.file is not None

    together(write, flush)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
