"""The one place that changes the process while a run lasts, and puts it back afterwards."""
