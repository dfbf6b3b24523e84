"""`kubectl coldaisle power`."""
