"""`kubectl coldaisle restore-cooling`."""
