"""An asyncio event loop for each boot of a host, driven by the simulation."""
