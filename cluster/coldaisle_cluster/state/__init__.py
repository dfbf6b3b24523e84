"""The one store of the cluster, which the extender, the operator and the plugin read.

`store` holds the nodes, readings and zones, `occupancy` the pods, and `estimates` the heat and
power that follow from them. `scheduling` says where kube-scheduler could put a pod.
"""
