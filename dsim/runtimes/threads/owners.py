"""Decides in whose code a thread may lose its turn, and keeps the sites of that code."""

import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Literal

from dsim.patching.addresses import address_hash
from dsim.patching.ownership import Owner, owner_of_code
from dsim.runtimes.threads.sites import Site, literals_of, site_at, sites_of

# The user's code and libraries have sites. "plumbing" locks on behalf of its caller, whose line
# then names the site. In "sealed" code a thread keeps its turn unless it has to wait: that code is
# safe for threads, and takes locks for its caches on a first call only.
Role = Literal["user", "library", "plumbing", "sealed"]

_PLUMBING = (
    *("genericpath.", "pathlib.", "shutil."),
    *("threading.", "queue.", "concurrent.", "asyncio.", "contextlib.", "sched.", "runpy."),
    *("socket.", "socketserver.", "selectors.", "http.server.", "dsim.runtimes.", "dsim.patching."),
)
# These parts of the standard library leave it to their callers to lock.
_NOT_THREAD_SAFE = ("collections.", "_collections_abc.", "functools.", "copy.", "http.client.")
# What these call must come back within the step.
_UNINTERRUPTIBLE = ("dsim.kernel.", "dsim.world.", "dsim.runtimes.system.", "dsim_", "logging.")
_MAX_CODES_KEPT = 100_000
_LONG_LOOP_TURNS = range(16, 100_001)


@dataclass(slots=True, eq=False)
class Analysis:
    code: CodeType
    role: Role
    is_uninterruptible: bool
    is_import: bool
    _sites: dict[int, Site] | None = None
    sync_sites: dict[tuple[int, str], Site] = field(default_factory=dict)
    # The trace function of this code on Python 3.11.
    on_opcode: Any = None

    @property
    def sites(self) -> dict[int, Site]:
        if self._sites is None:
            self._sites = sites_of(self.code, in_library=self.role == "library")
        return self._sites


# By the code's address, since hashing a code object reads all of it.
analysed: dict[int, Analysis] = {}


def analysis_of(frame: FrameType) -> Analysis:
    code = frame.f_code
    if (known := analysed.get(address_hash(code))) is None:
        if len(analysed) >= _MAX_CODES_KEPT:
            analysed.clear()
        module = f"{frame.f_globals.get('__name__')}."
        role = _role(code, module, owner_of_code(code, frame.f_globals))
        is_sealed = role != "user" and module.startswith(_UNINTERRUPTIBLE)
        is_sealed &= not (module.startswith("dsim.runtimes.") and module.endswith(".entry."))
        is_import = code.co_filename.startswith("<frozen importlib")
        known = analysed[address_hash(code)] = Analysis(code, role, is_sealed, is_import)
    return known


def _role(code: CodeType, module: str, owner: Owner) -> Role:
    # `dataclass` and its like write methods for whoever uses them, at any time.
    if code.co_filename == "<string>" and module != "__main__.":
        return "sealed"
    if owner is Owner.USER or (owner is Owner.STANDARD and module.startswith("test.")):
        return "user"
    if owner is Owner.LIBRARY or module.startswith(_NOT_THREAD_SAFE):
        return "library"
    return "plumbing" if module.startswith(_PLUMBING) else "sealed"


def sync_site(operation: str) -> Site | None:
    """Where the running code asked for `operation`, which is named as that code knows it."""
    frame: FrameType | None = sys._getframe(2)
    outermost = None
    while frame is not None:
        analysis = analysed.get(address_hash(frame.f_code)) or analysis_of(frame)
        if analysis.role == "sealed":
            return None
        if analysis.role != "plumbing":
            return _sync_site_in(analysis, frame, operation)
        if not frame.f_globals["__name__"].startswith("dsim."):
            if frame.f_code.co_name in ("run", "_worker"):  # The thread is the library's own.
                outermost = outermost or (analysis, frame, operation)
            operation = frame.f_code.co_qualname
        frame = frame.f_back
    return outermost and _sync_site_in(*outermost)


def _sync_site_in(analysis: Analysis, frame: FrameType, operation: str) -> Site:
    key = frame.f_lasti, operation
    if (site := analysis.sync_sites.get(key)) is None:
        # Not the offset itself, which on Python 3.11 moves once a call has been specialised.
        line = frame.f_lineno or 0
        tag, in_library = line - frame.f_code.co_firstlineno, analysis.role == "library"
        kind = operation.partition(".")[0]
        site = site_at(frame.f_code, line, "sync", f"{operation}()", kind, tag, in_library)
        analysis.sync_sites[key] = site
    return site


def may_switch() -> bool:
    """Whether every function on this thread's stack can be left in the middle."""
    frame: FrameType | None = sys._getframe(1)
    is_under_user = False
    while frame is not None:
        analysis = analysed.get(address_hash(frame.f_code)) or analysis_of(frame)
        if analysis.is_uninterruptible or (analysis.is_import and not is_under_user):
            return False
        is_under_user |= analysis.role == "user"
        frame = frame.f_back
    return True


def long_loop_turns() -> int:
    """A guess at the length of the running thread's longest loop, or 0 if none looks long.

    Like a fuzzer's dictionary, it comes from the constants of the user's functions that loop.
    """
    frame: FrameType | None = sys._getframe(1)
    guess = 0
    while frame is not None:
        analysis, code = analysis_of(frame), frame.f_code
        if analysis.role == "user" and any(site.is_loop for site in analysis.sites.values()):
            # Other globals may keep what an earlier run in this process left in them.
            named = (frame.f_globals.get(name) for name in code.co_names if name.isupper())
            values: list[Any] = [*literals_of(code), *named]
            for value in values:
                size = len(value) if type(value) in (list, tuple, dict, range) else value
                if type(size) is int and size in _LONG_LOOP_TURNS:
                    guess = max(guess, size)
        frame = frame.f_back
    return guess


def caller_role() -> Role:
    """That of the code which called into dsim."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and str(frame.f_globals.get("__name__")).startswith("dsim."):
        frame = frame.f_back
    return "sealed" if frame is None else analysis_of(frame).role
