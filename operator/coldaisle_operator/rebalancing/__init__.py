"""Moves running pods by evicting them.

`workloads` lists the pods, `evictable` says which may leave, and `replacement` what would come in
their place. `recommend` makes the next batch, `eviction` carries it out, and `rebalancer` is the
loop.
"""
