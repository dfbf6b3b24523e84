"""Switching one node, step by step. The operator and the plugin both do it through this."""
