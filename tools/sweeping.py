"""The arguments and the worker processes that the sweeps share."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import dsim


def sweep_parser(doc: str) -> ArgumentParser:
    parser = ArgumentParser(description=doc.partition("\n")[0])
    parser.add_argument("scenarios", nargs="+", metavar="SCENARIO")
    parser.add_argument("--seeds", type=int, default=300, help="how many of each scenario")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    return parser


@contextmanager
def sweeping(parser: ArgumentParser) -> Iterator[tuple[Namespace, ProcessPoolExecutor, range]]:
    """The arguments, workers and seeds. A UsageError is reported as a bad argument."""
    arguments = parser.parse_args()
    if min(arguments.seeds, arguments.jobs) < 1:
        parser.error("--seeds and --jobs are at least 1")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        try:
            yield arguments, pool, range(arguments.first, arguments.first + arguments.seeds)
        except dsim.UsageError as error:
            parser.error(str(error))
