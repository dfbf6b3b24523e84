"""Which nodes to stop and to start, as pure functions of the fleet that placement decides on.

`plan` answers a `snapshot` with `records`. It lays a zone's `nodes` out as arrays, and makes its
`choice` with the `forecast`. What one plan must hand to the next is in `memory`.
Without a cluster, `replay` runs plans over a past load, and `packing` places a list of pods.
"""
