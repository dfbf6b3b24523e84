"""Which node a series is about."""
