"""Each check is a pure function from a snapshot to its findings."""
