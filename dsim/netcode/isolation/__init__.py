"""Gives each copy of a user's game what it would have in a process of its own."""
