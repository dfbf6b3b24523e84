"""Trains each zone's models when they are due, in a process of their own, and publishes them."""
