"""The inlet limit, said as power per rack."""

import numpy as np

from coldaisle_models.placement.judge import MATERIAL_KELVIN
from coldaisle_models.state.zone import ZoneState


def derived_caps_watts(state: ZoneState) -> dict[str, float]:
    """What each rack may draw before an inlet passes its redline. Empty if that is unknown.

    The rack's nodes take load evenly, while the other racks and the supply air stay as they are.
    A cap lies between the rack's draw when idle and at full load. Placement holds the redline
    itself rather than these figures, since choosing well within a rack fits more than they say.
    """
    physics = state.physics
    watched = state.guarded
    if physics.inlet is None or not watched.any():
        return {}
    room_kelvin = (state.redline_celsius - state.inlet_celsius)[watched]
    caps = {}
    for number, rack in enumerate(physics.rack_names):
        members = physics.rack == number
        servers = members & physics.is_server
        if rack is None or not servers.any():
            continue
        idle, full = state.curves[servers, 0], state.full_watts[servers]
        full_kelvin = physics.heat.warming_kelvin(state.span_watts * servers)[watched]
        # An inlet that is over already holds back only the racks that heat it materially.
        limiting = full_kelvin > np.where(room_kelvin < 0, MATERIAL_KELVIN, 0.0)
        more_load = np.min(room_kelvin[limiting] / full_kelvin[limiting], initial=1.0)
        now = state.power_watts[servers].sum()
        cap = np.clip(now + more_load * (full - idle).sum(), idle.sum(), max(full.sum(), now))
        caps[rack] = float(cap + state.power_watts[members & ~servers].sum())
    return caps
