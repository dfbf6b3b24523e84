"""What `kubectl coldaisle explain` reads, and how it words it."""
