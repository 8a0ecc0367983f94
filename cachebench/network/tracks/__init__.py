"""Tracks that a user brings: reading them, and the network that they make."""
