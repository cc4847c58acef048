"""What both shops sell. With BUG=race two buyers can get one seat, and with BUG=crash a sale can
be forgotten."""

import json
import os
import threading
from contextlib import nullcontext
from pathlib import Path

BUG = os.environ.get("BUG")
SALES = Path("sales.json")
lock = nullcontext() if BUG == "race" else threading.Lock()


def sell(order):
    """An order that is sent again gets the same seat."""
    with lock:
        sales = json.loads(SALES.read_text()) if SALES.exists() else {}
        seat = sales.setdefault(order, len(sales))
        save(sales)
        return seat


def save(sales):
    draft = Path(f"sales.{threading.get_ident()}")
    with draft.open("w") as file:
        json.dump(sales, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(SALES)
    if BUG != "crash":
        folder = os.open(".", os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
