"""The check and the withdrawal each take the lock, but not together."""

import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from together import together


def main(fixed):
    account = SimpleNamespace(balance=100)
    lock = threading.RLock()

    def balance():
        with lock:
            return account.balance

    def withdraw():
        with lock if fixed else nullcontext():
            if balance() >= 70:
                with lock:
                    account.balance -= 70

    together(withdraw, withdraw)
    assert account.balance == 30


if __name__ == "__main__":
    main("--fixed" in sys.argv)
