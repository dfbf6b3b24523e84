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

{{/* Takes the root, the name, Helm's events and the key, whose name Helm 4 shows to the user. */}}
{{- define "coldaisle.hold" -}}
---
# Helm first deletes any ConfigMap of this name. While the operator has equipment to give back, it
# keeps one with a finalizer and another value, which holds Helm until that is done.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ index . 1 }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "coldaisle.labels" (first .) | nindent 4 }}
  annotations:
    helm.sh/hook: {{ index . 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{ last . }}: "no"
{{- end }}

{{- /* A boot can outlast Helm's patience. The minutes keep the operator from stopping any again. */}}
{{- $start := "power, start, --all, --no-wait, --minutes=30" }}
{{- if include "coldaisle.switches" . }}
{{ include "coldaisle.hook" (list . "start-nodes" "pre-delete" $start) }}
---
# Argo CD may skip that Job, or delete it before it has run. But it deletes the last wave first, and
# then waits for the finalizer that the operator keeps here while nodes are stopped.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coldaisle-power-hold
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "coldaisle.labels" . | nindent 4 }}
  annotations: {argocd.argoproj.io/sync-wave: "1"}
{{- else }}
{{ include "coldaisle.hold" (list . "coldaisle-power-hold" "pre-upgrade,pre-rollback" "stopped-nodes-are-being-started-so-run-this-again") }}
{{- end }}
{{- if .Values.coolingUnits.restoreInJob }}
{{ include "coldaisle.hook" (list . "restore-cooling" "pre-delete" "restore-cooling, --all") }}
{{- end }}
{{- /*
Helm ignores the capitals, which hide this hook from Argo CD. That would create it without deleting
the operator's first, and version 3.3.2 then never finishes the uninstall.
*/}}
{{ include "coldaisle.hold" (list . "coldaisle-cooling-hold" "Pre-Delete" "cooling-units-are-being-restored-so-run-this-again") }}
