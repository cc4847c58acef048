"""Looks for non-determinism in a scenario, and for its cause."""
