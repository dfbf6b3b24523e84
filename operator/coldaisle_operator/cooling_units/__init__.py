"""Reads the CoolingUnits, feeds their readings to their zones, and sets those in Control."""
