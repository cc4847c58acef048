"""Runs `python WORDS` as a host, with what a real process would have for itself."""
