"""The files that dsim reads and writes: traces, event logs and client histories."""
