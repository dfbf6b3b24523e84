"""Reads the cluster and the release once, into the snapshot that the checks are given."""
