"""Fixed-step games, and four ways to keep their players in sync."""
