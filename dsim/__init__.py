"""Deterministic simulation, replay and trace verification."""
