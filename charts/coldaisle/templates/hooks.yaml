{{/* A Job that runs the plugin. Takes the root, the component, Helm's event and the arguments. */}}
{{- define "coldaisle.hook" -}}
{{- $root := first . }}
{{- $component := index . 1 }}
---
# Runs while the operator's account still has its rights. Helm's `--no-hooks` skips it.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "coldaisle.metadata" (list $root $component) | nindent 2 }}
  annotations:
    helm.sh/hook: {{ index . 2 }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "coldaisle.labels" $root | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
    spec:
      {{- include "coldaisle.pod" (list $root "operator") | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: {{ $component }}
          {{- include "coldaisle.image" $root | nindent 10 }}
          command: [kubectl-coldaisle]
          args: [{{ last . }}, --namespace={{ $root.Release.Namespace }}]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
{{- end }}

{{/* Not empty if the installed operator may switch nodes, and has one to give back. */}}
{{- define "coldaisle.owesNodes" -}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-operator" (include "coldaisle.name" .)) }}
{{- if and (toJson $role.rules | contains "nodepowers/status") (.Capabilities.APIVersions.Has "coldaisle.dev/v1alpha1/NodePower") }}
{{- range (lookup "coldaisle.dev/v1alpha1" "NodePower" "" "").items }}
{{- if .metadata.finalizers }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- /* A boot can outlast Helm's patience. The minutes keep the operator from stopping any again. */}}
{{- $start := "power, start, --all, --no-wait, --minutes=30" }}
{{- if include "coldaisle.switches" . }}
{{ include "coldaisle.hook" (list . "start-nodes" "pre-delete" $start) }}
{{- else if and .Release.IsUpgrade (include "coldaisle.owesNodes" .) }}
{{ include "coldaisle.hook" (list . "start-nodes" "pre-upgrade" $start) }}
{{- end }}
{{- if .Values.coolingUnits.restoreInJob }}
{{ include "coldaisle.hook" (list . "restore-cooling" "pre-delete" "restore-cooling, --all") }}
{{- end }}
---
# Helm first deletes any ConfigMap of this name. While a CoolingUnit is in Control, the operator keeps
# one with a finalizer and another value, which holds the uninstall until every unit is restored.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coldaisle-cooling-hold
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "coldaisle.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  cooling-units-are-being-restored-so-run-this-again: "no"
