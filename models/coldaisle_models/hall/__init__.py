"""Where nodes stand and what they report, now and over time."""
