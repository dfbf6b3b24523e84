{{- $name := include "coldaisle.name" . }}
{{- $subjects := include "coldaisle.subjects" (list . "scheduler") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
{{- if not .Values.attach.enabled }}
{{- /* The cluster's own roles keep pace with what its version of kube-scheduler needs. */}}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list $ .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects:
  {{- $subjects | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "authentication") | nindent 2 }}
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  {{- $subjects | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "extender") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, pods, services]
    verbs: [list, watch]
  - apiGroups: [coldaisle.dev]
    resources: [coolingzones, nodetelemetries, thermalmodels]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if not .Values.shadow }}
  # One change to a Node makes kube-scheduler retry all the pods that strict mode refused.
  # wake-policy.yaml confines this right to one annotation.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # A nomination that is withdrawn makes it retry the pods whose preemption was vetoed.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "extender") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-extender}
subjects:
  {{- $subjects | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
rules:
  {{- if not .Values.attach.enabled }}
  # kube-scheduler's leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}-scheduler]
    verbs: [get, update]
  # A standby looks whether the leader's extender is well.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  {{- end }}
  # Each extender's own lease, whose name is not known before its pod exists.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
  # Model bundles.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  # What each workload's pods use.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coldaisle-usage]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-scheduler}
subjects:
  {{- $subjects | nindent 2 }}
