"""Keeps the sender's folders out of a page."""

import re
from pathlib import Path, PureWindowsPath


def without_home(text: str) -> str:
    """An exception's text or a line of a log may quote a path."""
    for folder, stand_in in ((Path.cwd(), "."), (Path("~").expanduser(), "~")):
        if len(folder.parts) > 1:
            text = re.sub(rf"(?<![\w./-]){re.escape(str(folder))}(?![\w-])", stand_in, text)
    return text


def without_folders(text: str) -> str:
    path = PureWindowsPath(text)  # It knows both kinds of separator.
    return path.name if path.root and len(path.parts) > 2 else text
