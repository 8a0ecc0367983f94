"""The regression gate, which compares new results with a baseline's."""
