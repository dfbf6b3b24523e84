# Opts in the new pods of labelled namespaces, where the cluster has no MutatingAdmissionPolicy.
# It has never been run.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: coldaisle-opt-in
  annotations: {pod-policies.kyverno.io/autogen-controllers: none}
spec:
  background: false
  failurePolicy: Ignore
  rules:
    - name: use-coldaisle
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE]
              namespaceSelector:
                matchLabels: {coldaisle.dev/scheduling: enabled}
      exclude:
        any:
          - resources:
              namespaces: [kube-system, coldaisle-system]
          - resources:
              selector:
                matchLabels: {coldaisle.dev/scheduling: disabled}
      preconditions:
        all:
          - key: "{{ request.object.spec.schedulerName || 'default-scheduler' }}"
            operator: Equals
            value: default-scheduler
          # A mirror pod always has a node.
          - key: "{{ request.object.spec.nodeName || '' }}"
            operator: Equals
            value: ""
          - key: "{{ request.object.metadata.ownerReferences[0].kind || '' }}"
            operator: NotEquals
            value: DaemonSet
      mutate:
        patchStrategicMerge:
          spec: {schedulerName: coldaisle}
