"""Reads and writes client histories: Jepsen's formats, and one row an operation."""
