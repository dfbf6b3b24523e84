{{- $name := include "coldaisle.name" . }}
{{- $subjects := include "coldaisle.subjects" (list . "operator") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "coldaisle.metadata" (list . "operator") | nindent 2 }}
  {{- include "coldaisle.outlivesOperator" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "operator") | nindent 2 }}
  {{- include "coldaisle.outlivesOperator" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods]
    verbs: [list, watch]
  - apiGroups: [coldaisle.dev]
    resources: [coolingzones, nodepowers, nodetelemetries, thermalmodels]
    verbs: [list, watch]
  - apiGroups: [coldaisle.dev]
    resources: [nodetelemetries]
    verbs: [create]
  - apiGroups: [coldaisle.dev]
    resources: [thermalmodels]
    verbs: [get, create]
  - apiGroups: [coldaisle.dev]
    resources: [coolingzones/status, nodetelemetries/status, thermalmodels/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [coldaisle.dev]
    resources: [coolingunits]
    # The patch is for the finalizer that restores a set point.
    verbs: [list, watch, patch]
  - apiGroups: [coldaisle.dev]
    resources: [coolingunits/status]
    verbs: [patch]
  # Rebalancing: where a pod could go, and whether it may leave.
  - apiGroups: [coldaisle.dev]
    resources: [coolingzones]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims, services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [get, list]
  # The template of a pod's replacement, and whether admission would let it in.
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [""]
    resources: [replicationcontrollers, limitranges, resourcequotas, serviceaccounts]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  {{- if and .Values.rebalancing.allowEviction (not .Values.shadow) }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- end }}
  # No node is stopped during a DaemonSet's rollout.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  {{- if include "coldaisle.switches" . }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  - apiGroups: [coldaisle.dev]
    resources: [nodepowers]
    verbs: [get, patch]
  - apiGroups: [coldaisle.dev]
    resources: [nodepowers/status]
    verbs: [patch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "operator") | nindent 2 }}
  {{- include "coldaisle.outlivesOperator" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-operator}
subjects:
  {{- $subjects | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "coldaisle.metadata" (list . "operator") | nindent 2 }}
  {{- include "coldaisle.outlivesOperator" . | nindent 2 }}
rules:
  # Model bundles.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, deletecollection]
  # What the operator finds in Prometheus, what the advice keeps past a CoolingZone's end, and the
  # forecast of requests.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coldaisle-sources, coldaisle-advice, coldaisle-power]
    verbs: [patch]
  # What makes Helm wait until cooling units are restored, and stopped nodes started.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coldaisle-cooling-hold, coldaisle-power-hold]
    verbs: [patch]
  # What each workload's pods use.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coldaisle-usage]
    verbs: [list, watch, patch]
  {{- with .Values.coolingUnits.secretNames }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
  # The extenders' signs of life.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  # Its own, with what it makes of theirs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [coldaisle-operator]
    verbs: [create, patch]
  {{- if include "coldaisle.switches" . }}
  # The BMCs' passwords.
  - apiGroups: [""]
    resources: [secrets]
    {{- with .Values.power.secretNames }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "coldaisle.metadata" (list . "operator") | nindent 2 }}
  {{- include "coldaisle.outlivesOperator" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-operator}
subjects:
  {{- $subjects | nindent 2 }}
