"""One self-contained HTML page, for any data."""

import html
import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from dsim.viewer.bundler import join_modules

_LIVE_PREFIX = "play"
_BASE_STYLE = "base.css"


def page(title: str, data: object, entry: str, *, live: bool = False) -> str:
    """A page that calls `start(root, data)`, which the module `entry` of web/ exports.

    It holds every script and style sheet in web/, so a new file needs no mention anywhere. Only a
    `live` page holds those named play*, and may connect to the server that it came from.
    `data` is JSON, without NaN or infinity.
    """
    script = join_modules(_assets(".js", live), entry)
    styles = _assets(".css", live)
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


def _assets(suffix: str, live: bool) -> dict[str, str]:
    found = sorted(files("dsim.viewer").joinpath("web").iterdir(), key=lambda file: file.name)
    return {
        file.name: file.read_text("utf-8")
        for file in found
        if file.name.endswith(suffix) and (live or not file.name.startswith(_LIVE_PREFIX))
    }


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
