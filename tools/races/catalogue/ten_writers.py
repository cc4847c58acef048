"""One reader among ten writers sees the first of two stages without the second."""

import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from together import together


def main(fixed):
    record = SimpleNamespace(draft=0, final=0)
    draft_lock, final_lock = threading.Lock(), threading.Lock()
    guard = threading.Lock() if fixed else nullcontext()

    def write():
        with guard:
            with draft_lock:
                record.draft = 1
            with final_lock:
                record.final = record.draft + 1

    def read():
        with guard:
            with draft_lock:
                draft = record.draft
            with final_lock:
                assert draft == 0 or record.final == 2

    together(*[write] * 10, read)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
