"""Double-checked locking stores an object before it has been filled."""

import sys
import threading
from types import SimpleNamespace

from together import together


def main(fixed):
    app = SimpleNamespace(settings=None)
    lock = threading.Lock()

    def use():
        if app.settings is None:
            with lock:
                if app.settings is None:
                    settings = {}
                    if not fixed:
                        app.settings = settings
                    settings["port"] = 80
                    app.settings = settings
        assert app.settings["port"] == 80

    together(use, use)


if __name__ == "__main__":
    main("--fixed" in sys.argv)
