"""Checkers for any algorithm that agrees on a sequence of commands."""
