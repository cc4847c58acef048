"""A worker retires just as a job comes, and no other is started for the job."""

import sys
import threading
from types import SimpleNamespace

from together import together


def main(fixed):
    pool = SimpleNamespace(has_worker=True)
    jobs, done, lock = [], [], threading.Lock()

    def work():
        while True:
            with lock:
                if not jobs:
                    pool.has_worker = not fixed
                    break
                done.append(jobs.pop())
        if not fixed:
            with lock:
                pool.has_worker = False

    def submit():
        with lock:
            jobs.append("job")
            is_needed, pool.has_worker = not pool.has_worker, True
        if is_needed:
            work()

    together(work, submit)
    assert done == ["job"]


if __name__ == "__main__":
    main("--fixed" in sys.argv)
