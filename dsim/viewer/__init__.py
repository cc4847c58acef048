"""The page that shows a run, the live playground and the bug-report bundle."""
