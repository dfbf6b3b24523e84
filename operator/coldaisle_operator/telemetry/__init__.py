"""Writes readings into NodeTelemetry, and keeps their history."""
