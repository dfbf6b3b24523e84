"""What the extender and the operator share as programs: loops, health, metrics and heartbeats."""
