"""Warns of files that look like a run's results, since they were never really written."""

import os
import re
import tempfile

from dsim.kernel.boots import Boot
from dsim.patching.current import suspended
from dsim.world.files.labels import label_of
from dsim.world.files.nodes import File
from dsim.world.files.volume import Volume

_MAX_NAMED = 3
_BYPRODUCT = re.compile(r"\.(log|pid|lock|tmp)(\.[\d_-]+)?$")


def warn_of_results(volume: Volume, first_boot: Boot) -> None:
    """Unsynced files are what a crash is there to test, and a violation matters more than they."""
    if not first_boot.alive or volume.host.sim.engine.properties.broken:
        return
    labels = sorted({label_of(file) for file in volume.results() if not _is_scratch(file)})
    if labels:
        more = f" and {len(labels) - _MAX_NAMED} more" * (len(labels) > _MAX_NAMED)
        volume.host.sim.warn(
            f"{volume.host.name} wrote {', '.join(labels[:_MAX_NAMED])}{more} to its simulated "
            "disk, and no real file was changed. A scenario can read the contents with "
            "host.disk.files(), or open a real file in its own function."
        )


def _is_scratch(file: File) -> bool:
    if _BYPRODUCT.search(label_of(file)):
        return True
    folder = file.parent
    while folder is not None and folder.real is None:
        folder = folder.parent
    with suspended():
        is_temporary = folder is not None and folder.real == os.path.realpath(tempfile.gettempdir())
    return is_temporary and "tmp*" in label_of(file)
