"""The safety properties of Raft (Ongaro and Ousterhout, figure 3)."""
