"""Planted bugs: small subclasses that the search has to find."""
