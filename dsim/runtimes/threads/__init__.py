"""Simulated threads. One runs at a time, as a greenlet, and the seed chooses which."""
