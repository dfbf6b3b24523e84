"""What `kubectl coldaisle map` reads, once or for as long as it watches."""
