"""Describes a trace or tracks: how they were read, what is in them, and settings to start from."""
