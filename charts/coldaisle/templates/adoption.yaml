{{- if and .Values.namespaceOptIn (not .Values.shadow) }}
{{- $apiVersion := "" }}
{{- range list "v1alpha1" "v1beta1" "v1" }}
{{- $candidate := printf "admissionregistration.k8s.io/%s" . }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $candidate) }}
{{- $apiVersion = $candidate }}
{{- end }}
{{- end }}
{{- if not $apiVersion }}
{{- fail "namespaceOptIn needs a cluster that serves MutatingAdmissionPolicy. See docs/adoption.md for how to enable it, and for a Kyverno rule to use instead." }}
{{- end }}
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "opt-in") | nindent 2 }}
spec:
  # Whatever goes wrong here, the pod is admitted as it came.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    # This and the scope are defaults. Left out, they keep Argo CD 3.1's server-side apply out of sync.
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: "*"
    namespaceSelector:
      matchExpressions:
        - {key: coldaisle.dev/scheduling, operator: In, values: [enabled]}
        # What brings a cluster or Coldaisle back up must not wait for Coldaisle.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, {{ quote .Release.Namespace }}]
    objectSelector:
      matchExpressions:
        - {key: coldaisle.dev/scheduling, operator: NotIn, values: [disabled]}
  matchConditions:
    # The API server has already filled in the default.
    - name: names-no-other-scheduler
      expression: object.spec.?schedulerName.orValue("") in ["", "default-scheduler"]
    - name: has-no-node
      expression: object.spec.?nodeName.orValue("") == ""
    - name: is-no-mirror
      expression: '!("kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))'
    # Such a pod has one node to go to, and strict mode could only keep it from there.
    - name: is-no-daemon
      expression: '!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet")'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "add", path: "/spec/schedulerName", value: "coldaisle"}]'
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "opt-in") | nindent 2 }}
spec:
  policyName: {{ include "coldaisle.name" . }}-opt-in
{{- end }}
