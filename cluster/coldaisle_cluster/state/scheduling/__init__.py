"""What kube-scheduler would make of a pod: where it fits (`fit`), and what it would prefer."""
