"""Ways to run a scenario: once, again from a trace, or over many seeds."""
