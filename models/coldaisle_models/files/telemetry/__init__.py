"""Telemetry files in their several shapes, and the grid of times that they become."""
