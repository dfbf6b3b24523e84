"""The Event in Coldaisle's own namespace in which the extender keeps its decision on a pod."""

from coldaisle_cluster.resources.base import GROUP

EVENT_REASON = "ColdaislePlaced"
EVENT_PREFIX = "coldaisle-placed"
"""The Event's name is this, a dot and the pod's UID."""

RECORD_ANNOTATION = f"{GROUP}/decision"
"""On the Event. It holds a `Placement` as JSON."""
