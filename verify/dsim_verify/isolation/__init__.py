"""Decides which isolation levels a history of transactions satisfies."""
