"""What is read from a single Node or pod: its requests, selectors and annotations."""
