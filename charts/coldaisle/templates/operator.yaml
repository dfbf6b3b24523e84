{{- $claim := include "coldaisle.historyClaim" . }}
{{- $history := .Values.operator.history }}
{{- $credentials := include "coldaisle.credentials" . }}
{{- if contains "@" .Values.prometheus.url }}
{{- fail "prometheus.url would show its password to all who can read pods: use prometheus.credentials" }}
{{- end }}
{{- range $name, $_ := .Values.prometheus.headers }}
{{- if hasSuffix "authorization" (lower $name) }}
{{- fail (printf "prometheus.headers would show %s to all who can read pods: use prometheus.credentials" $name) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "coldaisle.metadata" (list . "operator") | nindent 2 }}
  annotations:
    # Tells `kubectl coldaisle doctor` which zones to change through the values.
    coldaisle.dev/zones: {{ keys .Values.zones | sortAlpha | join "," | quote }}
    # And which rights to check, even after the roles were edited.
    coldaisle.dev/rights: {{ include "coldaisle.rights" (list . "operator") | quote }}
spec:
  # Kopf has no leader election, so two operators must never overlap.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "coldaisle.selector" . | nindent 6 }}
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        {{- include "coldaisle.labels" . | nindent 8 }}
        app.kubernetes.io/component: operator
    spec:
      {{- include "coldaisle.pod" (list . "operator") | nindent 6 }}
      containers:
        - name: operator
          {{- include "coldaisle.container" . | nindent 10 }}
          ports:
            - {name: metrics, containerPort: {{ include "coldaisle.healthPort" . }}}
          args:
            - operator
            - --namespace={{ .Release.Namespace }}
            - --history-dir=/var/lib/coldaisle
            - --health-address=:{{ include "coldaisle.healthPort" . }}
            {{- if .Values.shadow }}
            - --scheduler-name=
            - --no-unit-control
            {{- else if .Values.attach.enabled }}
            - --scheduler-name=default-scheduler
            {{- end }}
            {{- if or .Values.rebalancing.allowEviction .Values.power.allowSwitching }}
            - --chart-zones={{ keys .Values.zones | sortAlpha | join "," }}
            {{- end }}
            {{- with .Values.prometheus.url }}
            - {{ printf "--prometheus-url=%s" . | quote }}
            {{- end }}
            {{- if $credentials }}
            - --credentials=/etc/coldaisle/prometheus
            {{- end }}
            {{- range $name, $value := .Values.prometheus.headers }}
            - {{ printf "--header=%s: %s" $name (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
            {{- end }}
            {{- range .Values.prometheus.inletSensors }}
            - {{ printf "--inlet-sensor=%s" . | quote }}
            {{- end }}
            {{- range .Values.prometheus.powerSensors }}
            - {{ printf "--power-sensor=%s" . | quote }}
            {{- end }}
            {{- with .Values.prometheus.nodeLabel }}
            - {{ printf "--node-label=%s" . | quote }}
            {{- end }}
            {{- range $field, $query := .Values.prometheus.queries }}
            - {{ printf "--query=%s=%s" $field $query | quote }}
            {{- end }}
            {{- if and .Values.advice.webhookSecret (not .Values.shadow) }}
            - --webhook-dir=/etc/coldaisle/webhook
            {{- end }}
            {{- range .Values.operator.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.operator.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.operator.resources | nindent 12 }}
          volumeMounts:
            - {name: history, mountPath: /var/lib/coldaisle}
            {{- if $credentials }}
            - {name: prometheus, mountPath: /etc/coldaisle/prometheus, readOnly: true}
            {{- end }}
            {{- if .Values.advice.webhookSecret }}
            - {name: webhook, mountPath: /etc/coldaisle/webhook, readOnly: true}
            {{- end }}
            {{- with .Values.operator.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with .Values.operator.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if $credentials }}
        - name: prometheus
          projected:
            sources:
              {{- $credentials | trim | nindent 14 }}
        {{- end }}
        {{- with .Values.advice.webhookSecret }}
        - name: webhook
          secret:
            secretName: {{ quote . }}
        {{- end }}
        - name: history
          {{- if $claim }}
          persistentVolumeClaim:
            claimName: {{ quote $claim }}
          {{- else }}
          emptyDir:
            sizeLimit: {{ $history.size }}
          {{- end }}
{{- if and $claim (not $history.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "coldaisle.metadata" (list . "history") | nindent 2 }}
  annotations:
    # Weeks of readings cannot be collected again.
    {{- include "coldaisle.keep" . | nindent 4 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $history.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ $history.size }}
{{- end }}
