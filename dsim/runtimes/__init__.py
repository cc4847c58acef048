"""How a host's code runs."""
