"""One self-contained HTML page, for any data."""

import html
import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from dsim.viewer.bundler import join_modules
from dsim_traces.plans.kinds import KINDS, HostFault, NetworkFault

_VIEWER = "viewer/web"
_BASE_STYLE = f"{_VIEWER}/base.css"
_FAULT_KINDS = f"{_VIEWER}/run/fault-kinds.js"


def page(title: str, data: object, entry: str, *, live: bool = False) -> str:
    """A page that calls `start(root, data)`, which the module `entry` exports.

    `entry` is a path in the dsim package. The page holds every script and style sheet in the
    viewer's web/ and in the entry's folder, so a new file needs no mention anywhere. Only a `live`
    page may connect to the server that it came from.
    `data` is JSON, without NaN or infinity.
    """
    script = join_modules(_assets(".js", entry) | {_FAULT_KINDS: _fault_kinds()}, entry)
    styles = _assets(".css", entry)
    style = styles.pop(_BASE_STYLE) + "".join(styles.values())
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    if live:
        policy += "; connect-src 'self'"
    # Without a "<", nothing in the data can end its element or open a comment.
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    # The page may be printed to a terminal.
    text, title = text.replace("\x7f", "\\u007f"), "".join(filter(str.isprintable, title))
    name = html.escape(title).encode("ascii", "xmlcharrefreplace").decode()
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<div id="root"></div>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">{text}</script>
<script>{script}</script>
</html>
"""


def _assets(suffix: str, entry: str) -> dict[str, str]:
    root = Path(__file__).parents[1]
    folders = root / _VIEWER, (root / entry).parent
    found = {file for folder in folders for file in folder.rglob(f"*{suffix}")}
    return {
        file.relative_to(root).as_posix(): file.read_text("utf-8")
        for file in sorted(found, key=lambda file: (file.name, file))
    }


def _fault_kinds() -> str:
    """The kinds that show as in force. One that stops a host shows as the host's status."""
    lasting = [each for each in KINDS.values() if each.lasts]
    network = [each.kind for each in lasting if issubclass(each, NetworkFault)]
    host = [each.kind for each in lasting if issubclass(each, HostFault) and not each.blocks]
    return (
        f"export const NETWORK_FAULTS = {json.dumps(network)};\n"
        f"export const HOST_FAULTS = {json.dumps(host)};"
    )


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
