"""Readers of the user's files: traces, web logs and tracks, built on one table reader."""
