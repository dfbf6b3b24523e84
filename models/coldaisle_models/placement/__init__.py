"""Where a pod should go, as pure functions of the zones' states.

`judge` prices a pod on each node of a zone and finds the limits that it would break. `spreading`
and `room` hold the rules that come before cost, and `decide` orders the nodes of all zones.
"""
