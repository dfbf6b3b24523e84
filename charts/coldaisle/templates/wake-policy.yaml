{{- $name := include "coldaisle.name" . }}
# RBAC can grant only the whole of a Node, with its taints and labels.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "wake") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [nodes]
        operations: [UPDATE]
  matchConditions:
    - name: is-the-extender
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}-scheduler"
  variables:
    - {name: before, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: after, expression: "object.metadata.?annotations.orValue({})"}
    - {name: own, expression: '"coldaisle.dev/had-room-at"'}
  validations:
    - message: The extender may change only the annotation coldaisle.dev/had-room-at of a Node.
      reason: Forbidden
      expression: >-
        object.spec == oldObject.spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.before.all(key, key in variables.after)
        && variables.after.all(key, key == variables.own || variables.before[?key] == variables.after[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "wake") | nindent 2 }}
spec:
  policyName: {{ $name }}-wake
  validationActions: [Deny]
{{- if .Values.attach.enabled }}
---
# Beside a scheduler of its own, the extender shares that scheduler's right to a pod's whole status.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "nominate") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/status]
        operations: [UPDATE]
  matchConditions:
    - name: is-the-extender
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}-scheduler"
  variables:
    - {name: before, expression: "dyn(oldObject.status)"}
    - {name: after, expression: "dyn(object.status)"}
  validations:
    - message: The extender may change only the nominated node of a pod.
      reason: Forbidden
      expression: >-
        object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?annotations == oldObject.metadata.?annotations
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && variables.before.all(key, key == "nominatedNodeName" || key in variables.after)
        && variables.after.all(key, key == "nominatedNodeName" || variables.before[?key] == variables.after[?key])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "nominate") | nindent 2 }}
spec:
  policyName: {{ $name }}-nominate
  validationActions: [Deny]
{{- end }}
