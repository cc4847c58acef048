"""Runs a scenario many times: to find a failure, to shrink it, or to see whether it is fixed."""
