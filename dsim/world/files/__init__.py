"""The files of one host, and what a crash leaves of them."""
