"""Two transfers lock the same accounts in opposite orders."""

import sys
import threading

from together import together


def main(fixed):
    locks = {"ann": threading.Lock(), "bob": threading.Lock()}
    balances = {"ann": 10, "bob": 10}

    def transfer(payer, payee):
        first, second = sorted((payer, payee)) if fixed else (payer, payee)
        with locks[first], locks[second]:
            balances[payer] -= 1
            balances[payee] += 1

    together(lambda: transfer("ann", "bob"), lambda: transfer("bob", "ann"))


if __name__ == "__main__":
    main("--fixed" in sys.argv)
