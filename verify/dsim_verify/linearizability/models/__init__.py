"""The objects that a history can be checked against."""
