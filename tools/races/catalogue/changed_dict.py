"""A dict gains a key while another thread goes through it."""

import sys

from together import together


def main(fixed):
    sessions = {"ann": 1, "bob": 2}

    def report():
        total = 0
        for requests in (sessions.copy() if fixed else sessions).values():
            total += requests
        assert total in (3, 6)

    def log_in():
        sessions["cy"] = 3

    together(report, log_in)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
