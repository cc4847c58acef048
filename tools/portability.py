"""Installs dsim outside the checkout under each given Python, and compares what it computes.

    .venv/bin/python tools/portability.py python3.11 python3.12 python3.13

Each Python gets the committed tree from a wheel or from a git URL, in turn. It runs the README's
first example and the demo, and then every built-in scenario and an asyncio one in fresh processes:
plainly, with another hash seed, and with FMA off.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REPOSITORY = f"git+{ROOT.as_uri()}"
ASYNC_RING = f"{ROOT}/tools/benchmarks/rings.py:async_ring"
CONDITIONS = [
    {"PYTHONHASHSEED": "0"},
    {"PYTHONHASHSEED": "12345"},
    {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA"},
]


def output(*command: object, folder: Path, **variables: str) -> str:
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=os.environ | variables, capture_output=True
    )
    if done.returncode:
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr.decode()}")
    return done.stdout.decode()


def install(python: str, folder: Path, *, from_wheel: bool) -> Path:
    output(python, "-m", "venv", "venv", folder=folder)
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    source: object = REPOSITORY
    if from_wheel:
        output(scripts / "pip", "wheel", "--no-deps", REPOSITORY, folder=folder)
        source = next(folder.glob("*.whl"))
    output(scripts / "pip", "install", source, folder=folder)
    return scripts / "dsim"


def check_first_example(dsim: Path, folder: Path) -> None:
    readme = (ROOT / "README.md").read_text("utf-8")
    name, script = re.search(r'```python title="(.+?)"\n(.*?)```', readme, re.DOTALL).groups()
    shown = re.search(r"```console\n.*?\n(.*?)```", readme, re.DOTALL)[1]
    (folder / name).write_text(script, "utf-8")
    done = subprocess.run([dsim, "fuzz", name], cwd=folder, capture_output=True, text=True)
    if done.returncode != 1 or not set(shown.splitlines()) <= set(done.stdout.splitlines()):
        sys.exit(f"The README's first example printed this instead:\n{done.stdout}{done.stderr}")


def main() -> None:
    hashes: dict[str, set[str]] = {}
    pythons = sys.argv[1:] or [sys.executable, sys.executable]
    for number, python in enumerate(pythons):
        with tempfile.TemporaryDirectory() as name:
            folder, from_wheel = Path(name), number % 2 == 0
            dsim = install(python, folder, from_wheel=from_wheel)
            check_first_example(dsim, folder)
            output(dsim, "demo", "--out", folder, folder=folder)
            built_in = json.loads(output(dsim, "list", "--json", folder=folder))["scenarios"]
            for scenario in *built_in, ASYNC_RING:
                run = [dsim, "run", scenario, "--seed", 7, "--faults", "swarm", "--json"]
                for variables in CONDITIONS:
                    result = json.loads(output(*run, folder=folder, **variables))
                    hashes.setdefault(scenario, set()).add(result["hash"])
            print(f"{python}: the examples work, from {'a wheel' if from_wheel else 'a git URL'}")
    for scenario, found in hashes.items():
        print(f"{scenario}: {len(found)} hash in {len(pythons) * len(CONDITIONS)} processes")
    sys.exit(any(len(found) > 1 for found in hashes.values()))


if __name__ == "__main__":
    main()
