"""Racks as they stand, drawn for a terminal. Pure functions from data to Rich renderables."""
