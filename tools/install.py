"""The slow path of tools/install: makes .venv and installs this checkout into it."""

import fcntl
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
INSTALLED = VENV / "installed"
UNFINISHED = VENV / "unfinished"


def main(wanted: str, state: str) -> None:
    # The system frees this lock when its last holder dies, so a kill never leaves it stuck.
    lock = os.open(ROOT / "tools", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)

    def call(*command: str | Path) -> None:
        subprocess.run(command, check=True, cwd=ROOT, pass_fds=[lock])

    before = INSTALLED.read_text() if INSTALLED.exists() else ""
    usable = PYTHON.exists() and not UNFINISHED.exists()
    if usable and before in (f"all {state}", f"{wanted} {state}") and (VENV / "bin/dsim").exists():
        return
    print(f"Installing dsim into {VENV}", flush=True)
    moved = before and not before.endswith(f" {ROOT}")
    # pip takes a package that it left half written for a whole one, so start again after a kill.
    if VENV.exists() and (moved or not usable):
        _empty_venv()
    VENV.mkdir(exist_ok=True)
    UNFINISHED.touch()
    INSTALLED.unlink(missing_ok=True)

    if not PYTHON.exists():
        bare = ["--without-pip"] if _lacks_ensurepip() else []
        call(os.path.realpath(sys.executable), "-m", "venv", *bare, VENV)
    pip: list[str | Path] = [PYTHON, "-m", "pip"]
    if not (VENV / "bin" / "pip").exists():
        pip = [sys.executable, "-m", "pip", "--python", PYTHON]
    target = "."
    if wanted == "all" or before.startswith("all "):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        target = f".[{','.join(project['optional-dependencies'])}]"
        wanted = "all"
    try:
        call(*pip, "install", "--quiet", "--disable-pip-version-check", "--editable", target)
    except subprocess.CalledProcessError as error:
        if usable and error.returncode > 0:  # pip gave up by itself, so what was there is whole.
            UNFINISHED.unlink()
        raise
    INSTALLED.write_text(f"{wanted} {state}")
    UNFINISHED.unlink()


def _empty_venv() -> None:
    """The mark goes first and stays, so that a kill in here is noticed too."""
    UNFINISHED.touch()
    INSTALLED.unlink(missing_ok=True)
    for entry in VENV.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry != UNFINISHED:
            entry.unlink()


def _lacks_ensurepip() -> bool:
    """Debian ships it apart from Python, as python3-venv."""
    return find_spec("ensurepip") is None


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: dsim could not be installed: {error}")
        if _lacks_ensurepip():
            print("This Python lacks ensurepip. On Debian and Ubuntu, install python3-venv.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
