"""Looks for publicly reported races in the release that had each, and in the one that fixed it.

    .venv/bin/python tools/races/reported.py [--seeds N] [NAME...]

pip installs each release into a temporary folder. The drivers are in drivers/, and docs/bugs.md
links to the reports.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

DRIVERS = Path(__file__).parent / "drivers"
# For each driver, its package, the release with the race and the release without.
RELEASES = {
    "multimethod_dispatch": ("multimethod", "1.9", "1.9.1"),
    "sqlparse_lexer": ("sqlparse", "0.4.4", "0.5.0"),
    "urllib3_pools": ("urllib3", "1.26.15", "1.26.16"),
}


def fuzz(driver: str, release: str, seeds: int) -> dict:
    """What `dsim fuzz --json` says of the driver, with that release on its path."""
    with tempfile.TemporaryDirectory() as folder:
        # dsim knows an installed library by this name of its folder.
        packages = Path(folder, "site-packages")
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--no-compile"]
        subprocess.run([*pip, "--target", packages, release], check=True)
        command = [Path(sys.executable).with_name("dsim"), "fuzz", DRIVERS / f"{driver}.py"]
        flags = ["--seeds", str(seeds), "--jobs", "1", "--out", folder, "--json"]
        environment = os.environ | {"PYTHONPATH": str(packages)}
        done = subprocess.run([*command, *flags], env=environment, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(RELEASES)}")
    parser.add_argument("--seeds", type=int, default=300)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in RELEASES]:
        parser.error(f"there is no driver {unknown[0]}")
    status = 0
    for driver in arguments.names or RELEASES:
        package, racy, fixed = RELEASES[driver]
        for version, expected in (racy, "violated"), (fixed, "ok"):
            found = fuzz(driver, f"{package}=={version}", arguments.seeds)
            print(f"{package} {version}: {found['verdict']} after {found.get('runs')} seeds")
            for failure in found.get("failures", ()):
                print(f"  seed {failure['seed']}: {failure['message']}", flush=True)
                status |= not failure["reproduced"]
            status |= found["verdict"] != expected
    return status


if __name__ == "__main__":
    sys.exit(main())
