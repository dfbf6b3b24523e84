"""Evicts a batch of pods, and follows it until it has settled."""
