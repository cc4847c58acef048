"""Joins the modules in web/ into one script, so that a page needs no server and no build step.

Each module keeps its own scope. Only these forms are understood, at the start of a line:
`import { a, b as c } from "./name.js";`, `import "../folder/name.js";`, and `export` before
`function`, `async function`, `class` or `const`. Imports may not form a cycle.
"""

import posixpath
import re
from collections.abc import Mapping
from graphlib import TopologicalSorter

_IMPORT = re.compile(r'^import (?:\{([^}]*)\} from )?"(\.\.?/[\w./-]+\.js)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function\*?|class|const) (\w+))", re.MULTILINE)
_UNKNOWN = re.compile(r"^(?:import|export)\b.*|.*(?:</script|<!--).*", re.MULTILINE | re.IGNORECASE)
_DOC_COMMENT = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.MULTILINE | re.DOTALL)


def join_modules(modules: Mapping[str, str], entry: str) -> str:
    """Runs every module once, imports first, and then `start(root, data)` of `entry`.

    `modules` has the text of each by its path.
    """
    imports = {
        name: [_imported(name, match) for match in _IMPORT.finditer(text)]
        for name, text in modules.items()
    }
    order = TopologicalSorter(imports).static_order()
    return "\n".join(
        [
            '"use strict";\n{\nconst modules = {};',
            *(_scoped(name, modules[name]) for name in order),
            'const data = JSON.parse(document.getElementById("data").textContent);',
            f'modules["{entry}"].start(document.getElementById("root"), data);\n}}',
        ]
    )


def _scoped(name: str, text: str) -> str:
    exported = ", ".join(match[2] for match in _EXPORT.finditer(text))
    body = _IMPORT.sub(lambda match: _binding(name, match), _DOC_COMMENT.sub("", text))
    body = _EXPORT.sub(r"\1", body)
    if unknown := _UNKNOWN.search(body):
        raise ValueError(f"{name} has a line that cannot go into a page: {unknown[0]}")
    return f'modules["{name}"] = (() => {{\n{body}\nreturn {{ {exported} }};\n}})();'


def _imported(importer: str, match: re.Match[str]) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), match[2]))


def _binding(importer: str, match: re.Match[str]) -> str:
    names, module = match[1], _imported(importer, match)
    return f'const {{{names.replace(" as ", ": ")}}} = modules["{module}"];' if names else ""
