"""dsim inside other tools: pytest and Hypothesis."""

MARKER = "dsim"
# The name under which a test's remarks travel in its report, also from an xdist worker.
REMARK = "dsim"
