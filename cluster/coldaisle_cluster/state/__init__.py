"""The watched cluster in memory, as placement and rebalancing read it. No I/O happens here."""
