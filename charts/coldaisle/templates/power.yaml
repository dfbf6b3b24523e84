{{- if include "coldaisle.switches" . }}
# Runs while the operator's account still exists. `helm uninstall --no-hooks` skips it.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "coldaisle.metadata" (list . "start-nodes") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "coldaisle.labels" . | nindent 8 }}
        app.kubernetes.io/component: start-nodes
    spec:
      {{- include "coldaisle.pod" (list . "operator") | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: start-nodes
          {{- include "coldaisle.image" . | nindent 10 }}
          command: [kubectl-coldaisle]
          # A boot can outlast Helm's patience. The minutes keep the operator from stopping any again.
          args: [power, start, --all, --no-wait, --minutes=30, --namespace={{ .Release.Namespace }}]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
{{- end }}
