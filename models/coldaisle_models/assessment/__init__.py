"""What a zone could save, as its telemetry shows, and how much warmer its air could be."""
