"""Whether the players of a game stay in sync. Nothing here needs the game or its engine."""
