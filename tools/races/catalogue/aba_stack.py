"""A pop finds the same top node again, though the stack has changed beneath it."""

import sys
import threading
from types import SimpleNamespace

from together import together


def main(fixed):
    stack = SimpleNamespace(top=("a", 0), below={"a": "b", "b": "c", "c": None})
    lock, taken = threading.Lock(), []

    def swap(seen, node):
        with lock:
            if stack.top != seen:
                return False
            stack.top = node, seen[1] + fixed  # The twin counts changes.
            return True

    def pop():
        while True:
            seen = stack.top
            if swap(seen, stack.below[seen[0]]):
                return seen[0]

    def push(node):
        while True:
            seen = stack.top
            stack.below[node] = seen[0]
            if swap(seen, node):
                return

    def take_second():
        first = pop()
        taken.append(pop())
        push(first)

    together(lambda: taken.append(pop()), take_second)
    assert stack.top[0] not in taken


if __name__ == "__main__":
    main("--fixed" in sys.argv)
