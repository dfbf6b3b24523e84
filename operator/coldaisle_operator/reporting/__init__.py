"""Writes statuses, conditions and Events, for every concern."""
