"""Two workers see one job in a queue, and the second waits for ever."""

import queue
import sys

from together import together


def main(fixed):
    jobs = queue.Queue()
    for job in range(3):
        jobs.put(job)

    def work():
        while not jobs.empty():
            try:
                jobs.get(block=not fixed)
            except queue.Empty:
                return

    together(work, work)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
