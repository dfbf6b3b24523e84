"""Where to set the supply air, and whether cooling has failed, as pure functions.

`advise` takes one step for one zone. `supply` says which set point the `air` shows, `limits` how
far the inlets let the next one be from it, and `incident` whether they have left their `baseline`.
Inside the safe range, the set point `move`s toward its `goal`: the `best` for power, or a probe.
`records` holds what is stored, and `messages` what a cooling controller is told.
"""
