"""Which nodes to stop and to start, as pure functions of the fleet that placement decides on.

`plan` answers a `snapshot` with `records`. It lays a zone's `nodes` out as arrays, and works out
each kind's `reserve` from the `forecast`. `starting` and `stopping` then choose nodes by their
`cost`. What one plan must hand to the next is in `memory`.
Without a cluster, `replay` runs plans over a past load, and `packing` places a list of pods.
"""
