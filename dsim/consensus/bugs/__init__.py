"""Planted bugs. Each is the mistake alone: the general checkers must catch what follows."""
