"""The speed and memory of `dsim diff` on two logs of an hour at 60 frames a second."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench_consensus import peak_mb
from timing import Row, child_cpu_seconds

FRAMES_A_MINUTE = 3_600


def measure(arguments: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "a.log"), Path(folder, "b.log")
        peaks = []
        for minutes in (6, 60):
            for log in logs:
                with log.open("w") as file:
                    file.writelines(map(_line, range(minutes * FRAMES_A_MINUTE)))
            peaks.append(peak_mb("diff", *logs))
        command = [str(Path(sys.executable).with_name("dsim")), "diff", *map(str, logs)]
        seconds = child_cpu_seconds(command, capture_output=True)
    yield Row(
        "diff, frame logs with 4 entities: peak memory of an hour against six minutes",
        peaks[1] / peaks[0],
        at_most=1.2,
        detail=f"{peaks[1]:.0f} and {peaks[0]:.0f} MB",
    )
    yield Row("diff, frame logs of an hour, against real time", 3_600 / seconds)


def _line(frame: int) -> str:
    entities = ",".join(f'{{"id":{n},"x":{frame / 60 + n:.9g},"y":{n}.5}}' for n in range(4))
    return f'{{"tick":{frame},"hash":"{frame * 40_503:x}","state":{{"entities":[{entities}]}}}}\n'
