"""Checks of the release: that it is installed and running, and that pods go through it."""
