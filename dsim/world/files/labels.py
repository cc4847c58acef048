"""Names a file in a trace, which must be the same on every machine."""

import re

from dsim.world.files.nodes import Folder, Node

# What `tempfile` makes up. A fixture may have done so, outside the seed's control.
_RANDOM = re.compile(r"tmp[a-z0-9_]{8}")


def label_in(folder: Folder | None, name: str) -> str:
    """The path from the nearest real folder, whose own name and place differ between machines."""
    while folder is not None and folder.real is None:
        name, folder = f"{folder.name}/{name}", folder.parent
    return _RANDOM.sub("tmp*", name).encode(errors="backslashreplace").decode()


def label_of(node: Node) -> str:
    if isinstance(node, Folder) and node.real is not None:
        return "."
    return label_in(node.parent, node.name)
