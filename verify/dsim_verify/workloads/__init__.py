"""Jepsen's and Maelstrom's workloads, other than transactions and linearizable objects."""
