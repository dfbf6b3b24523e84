"""What the user asks of a zone. Together these are a CoolingZone's spec."""
