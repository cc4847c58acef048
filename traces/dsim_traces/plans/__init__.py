"""Fault plans: the stored form, and the sentences that people write. See docs/faults.md."""
