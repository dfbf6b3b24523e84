"""Reports this extender's health, and lets a standby take over from a leader that has failed."""
