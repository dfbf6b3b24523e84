"""Which running pods are worth moving, as pure functions of the fleet that placement decides on.

`plan` and `consolidate` pick the moves and add them to a `draft`. `landing` foresees where each
replacement would go, `gain` says what a plan is worth and how sure that is, and `idle` picks the
nodes that may be powered off.
"""
