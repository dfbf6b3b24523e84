"""Checks of what Coldaisle knows about the hall: racks, readings, models and zones."""
