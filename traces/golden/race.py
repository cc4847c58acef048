"""The script behind the golden traces of a race between threads. Its steps must never change."""

import sys
import threading

total = 0


def add(times):
    global total
    for _ in range(times):
        total += 1


times = int(sys.argv[1])
threads = [threading.Thread(target=add, args=(times,)) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert total == 2 * times
