"""Moves running pods by evicting them.

`workloads` lists the pods that may leave, and `replacement` says what would come in their place.
`recommend` makes the next batch, `eviction` checks each move again and makes it, and `rebalancer`
is the loop.
"""
