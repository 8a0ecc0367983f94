"""Reads any table into columns of ids, numbers and times."""
