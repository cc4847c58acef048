"""The HTML that a notebook shows for a result."""

from html import escape

from dsim.notebook.pages import page_of
from dsim.notebook.summaries import MAX_WIDTH, summary
from dsim.runs.display import Displayable
from dsim_traces.errors import UsageError
from dsim_traces.printable import printable_line

_TEXT_STYLE = "white-space:pre-wrap;font-family:monospace;line-height:1.3;margin:0 0 0.5em"
_FRAME_STYLE = "width:100%;height:680px;border:1px solid #8886;box-sizing:border-box"


def cell_html(result: Displayable) -> str:
    text, frame = summary(result), ""
    try:
        page = page_of(result)
    except UsageError as error:
        reason = printable_line(str(error).partition("\n")[0][:MAX_WIDTH]).rstrip(".")
        text += f"\nThe page is left out: {reason}."
    else:
        if page:
            # Without allow-same-origin, the page cannot reach the notebook or its kernel.
            frame = (
                f'<iframe sandbox="allow-scripts" title="dsim" style="{_FRAME_STYLE}" '
                f'srcdoc="{escape(page)}"></iframe>'
            )
    # Notebooks typeset what stands between dollar signs, but not inside a pre.
    return f'<div><pre style="{_TEXT_STYLE}">{escape(text)}</pre>{frame}</div>'
