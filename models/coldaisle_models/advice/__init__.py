"""Where to set the supply air, and whether cooling has failed, as pure functions.

`advise` takes one step for one zone. It follows the `air`, chooses the `set_point` of the zone and
of its `units`, and opens an `incident` when the inlets leave their `baseline`. `records` holds what
is stored, and `messages` what a cooling controller is told.
"""
