"""Runs the real SQLite on a host's simulated files and clock."""
