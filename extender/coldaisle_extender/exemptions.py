"""The pods that are never refused when the cluster's own scheduler asks.

It asks about every pod, and these have not opted in to waiting for a cooler hall.
"""

from coldaisle_cluster.objects.pods import PodInfo


def keeps_the_cluster_up(pod: PodInfo, own_namespace: str) -> bool:
    """Whether it is a node's agent, one of the system's pods or one of Coldaisle's own."""
    return not pod.is_workload or pod.is_critical or pod.namespace in ("kube-system", own_namespace)
