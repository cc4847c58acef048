"""dsim inside other tools: pytest and Hypothesis."""
