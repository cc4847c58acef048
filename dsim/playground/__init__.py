"""The live playground: the real engine, paced by the wall clock and served on loopback."""
