"""The command line. A command has one file, which parses, calls and prints. `text` has the words."""
