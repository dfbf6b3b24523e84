"""Simulated cooling units, in virtual time or behind real protocols on loopback."""
