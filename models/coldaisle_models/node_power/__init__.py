"""Which nodes to stop and to start, as pure functions of the fleet that placement decides on.

`plan` answers a `snapshot` with `records`. What one plan must hand to the next is in `memory`.
"""
