"""Stands in for `open`, `os` and `mmap`, so that a process uses the files of its own host."""
