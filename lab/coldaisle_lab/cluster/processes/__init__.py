"""The real programs and Coldaisle's own, as local processes."""
