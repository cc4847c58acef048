"""Draws fault plans and carries them out."""
