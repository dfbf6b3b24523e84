"""Reads and sets the unit that a CoolingUnit names, for the operator and the plugin alike."""
