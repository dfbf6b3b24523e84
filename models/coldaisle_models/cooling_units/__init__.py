"""What to write to a zone's cooling units, as pure functions of their readings and a clock.

A round is `memory.after_read` for each unit, `plan.plan_writes` for the zone, and for each write
`memory.before_write` and `memory.after_write`. `plan.actuation` tells the advice what came of it.
"""
