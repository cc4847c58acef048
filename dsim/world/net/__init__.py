"""The links between hosts, and what can be wrong with them."""
