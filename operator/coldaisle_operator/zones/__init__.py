"""Shows how each zone stands, in its CoolingZone and in metrics."""
