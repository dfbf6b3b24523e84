"""The pod that would replace an evicted one, and the nodes that could take it."""
