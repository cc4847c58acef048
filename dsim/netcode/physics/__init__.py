"""The built-in game: 3D rigid bodies on Rapier, in scenes that users can write."""
