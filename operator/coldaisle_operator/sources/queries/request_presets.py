"""What pods request of each node, as kube-state-metrics reports it."""

from coldaisle_operator.sources.queries.presets import Preset

_POD = "uid, namespace, pod, exported_namespace, exported_pod"
"""Without `honor_labels`, `namespace` and `pod` are the exporter's own."""
_NODE = "node, exported_node"


def _requested(field: str, resource: str) -> Preset:
    """A finished pod can keep its series, and each replica of the exporter repeats them all."""
    of_resource = f'resource="{resource}"'
    containers = (
        f"max by ({_NODE}, {_POD}, container, exported_container) "
        f"(kube_pod_container_resource_requests{{{of_resource}}})"
    )
    finished = 'kube_pod_status_phase{phase=~"Succeeded|Failed"} == 1'
    requested = f"sum by ({_NODE}) ({containers} unless on ({_POD}) {finished})"
    # Where no pod at all has a series, they are not collected, which is not a request of 0.
    none = f"0 * $series and on () count(kube_pod_container_resource_requests{{{of_resource}}})"
    return Preset(
        field,
        "kube-state-metrics",
        "kube_node_status_allocatable",
        f"clamp_max({requested} / on ({_NODE}) group_right () $series or {none}, 1)",
        matchers=(of_resource,),
    )


REQUEST_PRESETS = (_requested("cpu_requested", "cpu"), _requested("memory_requested", "memory"))
