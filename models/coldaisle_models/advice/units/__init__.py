"""Several cooling units in one zone.

The zone's advice is always one set point that would be safe for all. `levelling` shows it the
inlets as they would then be, `set_points` moves each unit on from there, and `failure` names one.
"""
