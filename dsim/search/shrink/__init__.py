"""Makes a failing run smaller while the same property still breaks. See docs/shrinking.md."""

from dsim.search.shrink.search import DEFAULT_BUDGET, NoViolationError, Shrunk, shrink

__all__ = ["DEFAULT_BUDGET", "NoViolationError", "Shrunk", "shrink"]
