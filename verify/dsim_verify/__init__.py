"""Checkers that work the same on a live run, a trace, and a log from another system."""
