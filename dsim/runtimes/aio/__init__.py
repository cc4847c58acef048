"""asyncio in a simulation: an async host's event loop, and those that threads make."""
