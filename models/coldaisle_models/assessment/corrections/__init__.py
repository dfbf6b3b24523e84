"""What is mended in the readings before any figure is taken from them."""
