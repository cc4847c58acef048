"""Prints every figure in docs/performance.md, each as a ratio measured in this one run.

    .venv/bin/python tools/benchmarks [NAME...]

Each bench_NAME.py beside this file has a `measure(arguments)` that yields rows, and may have an
`add_arguments(parser)`.
"""

import argparse
import importlib
from pathlib import Path


def main() -> None:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    modules = {
        file.stem.removeprefix("bench_"): importlib.import_module(file.stem) for file in files
    }
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(modules)}")
    for module in modules.values():
        if hasattr(module, "add_arguments"):
            module.add_arguments(parser)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in modules]:
        parser.error(f"there is no benchmark {unknown[0]}")
    print("| work | measured | target | met |\n|---|---|---|---|")
    for name in arguments.names or modules:
        for row in modules[name].measure(arguments):
            print(row, flush=True)


if __name__ == "__main__":
    main()
