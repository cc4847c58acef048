"""A driver stops between a request's test of the flag and its count. Depth three."""

import sys
import threading
from types import SimpleNamespace

from together import together


def main(fixed):
    device = SimpleNamespace(users=1, is_stopping=False, is_stopped=False)
    lock, idle = threading.Lock(), threading.Event()

    def leave():
        with lock:
            device.users -= 1
            if device.users == 0:
                idle.set()

    def request():
        if device.is_stopping:
            return
        with lock:
            if fixed and device.is_stopping:
                return
            device.users += 1
        assert not device.is_stopped
        leave()

    def stop():
        device.is_stopping = True
        leave()
        idle.wait()
        device.is_stopped = True

    together(request, stop)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
