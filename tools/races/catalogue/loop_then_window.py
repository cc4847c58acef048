"""After 2,000 harmless updates, a job is marked as done before it has its result."""

import sys
from types import SimpleNamespace

from together import together


def main(fixed):
    job = SimpleNamespace(progress=0, is_done=False, result=None)

    def work():
        while job.progress < 2000:
            job.progress += 1
        job.is_done = not fixed
        job.result = "ok"
        job.is_done = True

    def poll():
        if job.progress and job.is_done:
            assert job.result == "ok"

    together(work, poll)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
