"""Consensus algorithms that replicate a key-value store, and the clients that use it."""
