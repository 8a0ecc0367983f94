"""The regression gate: today's results against a baseline's."""
