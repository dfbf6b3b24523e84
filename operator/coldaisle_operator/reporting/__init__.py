"""Statuses, conditions and Events, and the report of pods that bypassed the extender."""
