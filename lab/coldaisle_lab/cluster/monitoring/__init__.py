"""A real Prometheus, and the exporters that it scrapes."""
