"""How well pods are placed and moved."""
