"""Talking to the API server: requests, watches, and its clock."""
