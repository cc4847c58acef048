"""Runs Maelstrom nodes. It is not named `maelstrom`, which would hide `dsim.maelstrom()`."""
