{{/* A Job that runs the plugin. Takes the root, the component and the plugin's arguments. */}}
{{- define "coldaisle.uninstallHook" -}}
{{- $root := first . }}
{{- $component := index . 1 }}
---
# Runs while the operator's account still exists. `helm uninstall --no-hooks` skips it.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "coldaisle.metadata" (list $root $component) | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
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

{{- if include "coldaisle.switches" . }}
{{- /* A boot can outlast Helm's patience. The minutes keep the operator from stopping any again. */}}
{{ include "coldaisle.uninstallHook" (list . "start-nodes" "power, start, --all, --no-wait, --minutes=30") }}
{{- end }}
{{- if .Values.coolingUnits.restoreOnUninstall }}
{{ include "coldaisle.uninstallHook" (list . "restore-cooling" "restore-cooling, --all") }}
{{- end }}
