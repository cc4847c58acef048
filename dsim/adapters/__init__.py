"""dsim inside other tools: pytest and Hypothesis."""

MARKER = "dsim"
# The name under which a test's remarks travel in its report, also from an xdist worker.
REMARK = "dsim"
# Those under which an ordinary test says how many seeds it passed, and what fixtures they shared.
SEEDS = "dsim_seeds"
SHARED = "dsim_shared"
