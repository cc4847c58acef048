"""Two threads count words in one dict."""

import sys
import threading
from contextlib import nullcontext

from together import together


def main(fixed):
    counts = {}
    guard = threading.Lock() if fixed else nullcontext()

    def count(text):
        for word in text.split():
            with guard:
                counts[word] = counts.get(word, 0) + 1

    together(lambda: count("a rose is red"), lambda: count("the sky is blue"))
    assert counts["is"] == 2


if __name__ == "__main__":
    main("--fixed" in sys.argv)
