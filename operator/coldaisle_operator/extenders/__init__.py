"""Follows the extenders' heartbeats, and reports the pods that bypassed them."""
