"""How many processes can really run at once."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min([cores, *quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))])


def quotas(root: Path, membership: Path) -> list[int]:
    """The limits of this process's control groups, in cores. A container sees all the host's."""
    groups = [Path()]
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            if line.startswith("0::/"):
                groups += [Path(line[4:]), *Path(line[4:]).parents]
    version_1 = [root / "cpu/cpu.cfs_quota_us", root / "cpu/cpu.cfs_period_us"]
    found = []
    for files in version_1, *([root / group / "cpu.max"] for group in dict.fromkeys(groups)):
        with suppress(OSError, ValueError):  # No limit is written "max", or -1.
            quota, period = (int(word) for file in files for word in file.read_text().split())
            if quota > 0:
                found.append(math.ceil(quota / period))
    return found
