"""A connection is closed between the test for it and its use."""

import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from together import together


def main(fixed):
    client = SimpleNamespace(connection=[])
    guard = threading.Lock() if fixed else nullcontext()

    def send():
        with guard:
            if client.connection is not None:
                client.connection.append("hello")

    def close():
        with guard:
            client.connection = None

    together(send, close)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
