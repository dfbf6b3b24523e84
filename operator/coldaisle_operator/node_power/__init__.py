"""Feeds the planner of node power, and carries out its plans."""
