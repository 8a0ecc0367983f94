"""Reads the positions of vehicles and persons, from SUMO's output or any table of GPS fixes."""
