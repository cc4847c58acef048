"""How the results of the Python API are shown: as text, and with their page in a notebook."""
