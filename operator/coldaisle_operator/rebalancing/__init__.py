"""Moves running pods by evicting them.

`census` reads the cluster, `evictable` says which pods may leave and `replacement` where they
could go. `recommend` makes the next batch of those, `eviction` carries it out, and `rebalancer` is
the loop.
"""
