"""What the scripts beside this one share. It is ordinary code, and knows nothing of dsim."""

import threading


def together(*functions):
    """Runs each function in a thread of its own, and waits for them all."""
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
