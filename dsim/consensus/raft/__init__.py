"""Raft, after Ongaro and Ousterhout, "In Search of an Understandable Consensus Algorithm"."""
