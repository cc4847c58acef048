"""Netcode in which every player simulates the whole game: lockstep and rollback."""
