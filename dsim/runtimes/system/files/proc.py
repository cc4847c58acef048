"""The files of /proc that report on a process and on the machine's load, with fixed figures.

A process's id is simulated, so the real /proc has no folder for it, and psutil would say that the
caller does not exist. The real figures change from run to run. The layouts are those of proc(5).
"""

import os
import stat
from collections.abc import Callable

from dsim.patching.machine import PARENT_ID, PROCESSORS
from dsim.world.files.nodes import File, Folder, Node

_MEMORY_KIB = 8 * 2**20
_RESIDENT_KIB = 64 * 2**10
_PAGE_KIB = os.sysconf("SC_PAGE_SIZE") // 1024
_FREE_KIB = _MEMORY_KIB - _RESIDENT_KIB


def _table(unit: str = "", **figures: object) -> str:
    return "".join(f"{name}: {figure}{unit}\n" for name, figure in figures.items())


_MACHINE = {
    "stat": "".join(f"cpu{number}{' 0' * 10}\n" for number in ("", *range(PROCESSORS)))
    + "intr 0\nctxt 0\nbtime 0\nprocesses 1\nprocs_running 1\nprocs_blocked 0\nsoftirq 0\n",
    "meminfo": _table(" kB", MemTotal=_MEMORY_KIB, MemFree=_FREE_KIB, MemAvailable=_FREE_KIB)
    + _table(" kB", Buffers=0, Cached=0, Active=_RESIDENT_KIB, Inactive=0, Shmem=0, Slab=0)
    + _table(" kB", SReclaimable=0, SwapTotal=0, SwapFree=0),
    "loadavg": f"0.00 0.00 0.00 1/1 {PARENT_ID}\n",
    "diskstats": "",
}
_INTERFACES = f"Inter-| Receive | Transmit\n face | bytes | bytes\n    lo:{' 0' * 16}\n"


def find_in_proc(name: str, process_id: Callable[[], int]) -> Node | None:
    """None leaves that name to the real /proc."""
    if name in _MACHINE:
        return _file(_MACHINE[name])
    if name == "net":
        return _folder({"dev": _file(_INTERFACES)})
    if name.isdecimal() and int(name) > PARENT_ID and int(name) == process_id():
        return _process(int(name))
    return None


def _process(number: int) -> Folder:
    pages = _RESIDENT_KIB // _PAGE_KIB
    # The fields up to the 24th, which is the resident size. There are 52 in all.
    known = f"{number} (python) R {PARENT_ID} {number} {number}{' 0' * 11} 20 0 1 0 0"
    known += f" {_RESIDENT_KIB * 1024} {pages}"
    status = _table(Name="python", State="R (running)", Pid=number, PPid=PARENT_ID, Threads=1)
    status += _table(Uid="\t".join([str(os.getuid())] * 4), Gid="\t".join([str(os.getgid())] * 4))
    status += _table(" kB", VmSize=_RESIDENT_KIB, VmRSS=_RESIDENT_KIB)
    status += _table(voluntary_ctxt_switches=0, nonvoluntary_ctxt_switches=0)
    texts = {
        "stat": f"{known}{' 0' * 28}\n",
        "statm": f"{pages} {pages} 0 0 0 {pages} 0\n",
        "status": status.replace(": ", ":\t"),
        "io": _table(rchar=0, wchar=0, syscr=0, syscw=0, read_bytes=0, write_bytes=0),
        "cmdline": "python\0",
    }
    return _folder({"fd": _folder({}), **{name: _file(text) for name, text in texts.items()}})


def _file(text: str) -> File:
    file = File(0, stat.S_IFREG | 0o444, 0)
    file.cached, file.links = bytearray(text.encode()), 1
    return file


def _folder(entries: dict[str, Node]) -> Folder:
    folder = Folder(0, stat.S_IFDIR | 0o555, 0)
    folder.links = 1
    for name, node in entries.items():
        folder.put(name, node)
    return folder
