"""The bundle for a bug report. See docs/reports.md."""
