"""`coldaisle demo`: a day, a night and a morning in one simulated hall."""
