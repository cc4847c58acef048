"""Tells the code under test from dsim's, Python's and that of installed libraries."""

import sys
from collections.abc import Mapping
from typing import Any

from dsim.kernel.exceptions import MACHINERY


def is_own(names: Mapping[str, Any], package: str = "") -> bool:
    """`names` is a module's globals. `package` is the scenario's, which may be installed.

    The built-in algorithms count, since they are what a built-in scenario tests.
    """
    module, file = str(names.get("__name__")), str(names.get("__file__"))
    top = module.partition(".")[0]
    if top in ("dsim", "dsim_traces", "dsim_verify"):
        return module.startswith(("dsim.consensus.", "dsim.netcode."))
    if top in sys.stdlib_module_names or top == "__main__" or f"{module}.".startswith(MACHINERY):
        return False
    is_installed = "site-packages" in file or "dist-packages" in file
    return "__file__" in names and (top == package or not is_installed)
