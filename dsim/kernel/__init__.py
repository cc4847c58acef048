"""Virtual time, seeded streams, properties and the hashed log of steps."""
