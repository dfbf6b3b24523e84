"""What the Q network sees of a zone.

Greedy placement ranks a node by the smooth maximum of the inlets just after the pod arrives. The
Q network first adds to each inlet what it expects of that inlet's future:

    Q(zone, node) = level − gain × smooth maximum(inlets + network(features) + the pod's heat)

All inlets share the network's weights, so it fits any number of nodes and costs a pod little.
The level and the gain are the same for every node, so only training needs them.
"""

import numpy as np

from coldaisle_models.bundle.manifest import Q_FEATURES
from coldaisle_models.support.arrays import Floats

_FAR_BELOW_KELVIN = 4.0


def inlet_features(
    below_peak_kelvin: Floats, busy_kelvin: Floats, full_kelvin: Floats, load: Floats | float
) -> Floats:
    """Arrays of [..., inlet] to [..., inlet, feature].

    `busy_kelvin` is what today's load adds to each inlet, `full_kelvin` what a fully loaded zone
    would add, and `load` the zone's mean utilisation.
    """
    features = np.empty((*below_peak_kelvin.shape, Q_FEATURES), np.float32)
    scale_kelvin = max(float(full_kelvin.max()), 1e-3)
    features[..., 0] = np.clip(below_peak_kelvin, 0.0, _FAR_BELOW_KELVIN)
    features[..., 1] = busy_kelvin / scale_kelvin
    features[..., 2] = full_kelvin / scale_kelvin
    features[..., 3] = load
    return features
