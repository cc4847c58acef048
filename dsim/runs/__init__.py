"""One run of a scenario: from its recipe, or again from a trace."""
