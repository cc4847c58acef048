"""A key's lock is dropped from its table while another thread still waits for it."""

import sys
import threading

from together import together


def main(fixed):
    table_lock, locks, inside = threading.Lock(), {}, []

    def update():
        with table_lock:
            lock = locks.setdefault("key", threading.Lock())
        with lock:
            inside.append("writer")
            assert len(inside) == 1
            inside.pop()
        if not fixed:
            with table_lock:
                locks.pop("key", None)

    together(update, update, update)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
