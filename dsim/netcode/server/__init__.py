"""Netcode with a server that has the last word: `authoritative` and `prediction`."""
