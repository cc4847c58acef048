"""The text that the commands print. Nothing here parses flags or runs anything."""
