"""A future's result is there before its callbacks have run."""

import sys
from concurrent.futures import ThreadPoolExecutor


def main(fixed):
    saved = []
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(pow, 2, 5)
        future.add_done_callback(lambda done: saved.append(done.result()))
        future.result()
        if fixed:
            pool.shutdown()
        assert saved == [32]


if __name__ == "__main__":
    main("--fixed" in sys.argv)
