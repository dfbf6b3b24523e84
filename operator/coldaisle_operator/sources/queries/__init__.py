"""What Prometheus is asked, and how: presets, sensor names, credentials and the client."""
