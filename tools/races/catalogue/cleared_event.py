"""A worker clears its event after it has looked for work, and so erases a signal."""

import sys
import threading

from together import together


def main(fixed):
    has_work, jobs, done = threading.Event(), [], []

    def work():
        while len(done) < 2:
            has_work.wait()
            if fixed:
                has_work.clear()
            while jobs:
                done.append(jobs.pop())
            if not fixed:
                has_work.clear()

    def submit():
        for job in range(2):
            jobs.append(job)
            has_work.set()

    together(work, submit)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
