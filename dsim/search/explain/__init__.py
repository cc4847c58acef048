"""Finds the steps at which a run went wrong, by running it again from many of its steps."""
