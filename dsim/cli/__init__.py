"""The command line. A command has one file, which parses, calls and prints. See also `text`."""
