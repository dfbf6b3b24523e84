"""Which node a series is about: by its `names`, or `by_correlation` for a BMC that fits none."""
