"""Decides whether a client history is linearizable, and explains why not."""
