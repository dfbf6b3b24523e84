"""The pod that would replace an evicted one, and whether it would be admitted."""
