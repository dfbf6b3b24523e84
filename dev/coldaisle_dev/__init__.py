"""Generates the CRDs, the values schema and docs/reference. It is not part of the wheel."""
