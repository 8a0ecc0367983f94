"""Turns tables and the known trace formats into a `Trace`."""
