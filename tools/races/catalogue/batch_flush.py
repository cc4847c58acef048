"""A flusher copies a buffer and then clears it, which drops what came between."""

import sys

from together import together


def main(fixed):
    buffer, sent = [], []

    def record():
        for event in range(40):
            buffer.append(event)

    def flush():
        for _ in range(3):
            batch = list(buffer)
            sent.extend(batch)
            del buffer[: len(batch) if fixed else None]

    together(record, flush)
    assert sent + buffer == list(range(40))


if __name__ == "__main__":
    main("--fixed" in sys.argv)
