{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "coldaisle.monitoringMetadata" (list $ "metrics" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "coldaisle.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      # `zone` is a cooling zone and `node` an inlet, whatever the scraped pod's own may be.
      honorLabels: true
      {{- with .interval }}
      interval: {{ quote . }}
      {{- end }}
      {{- with .relabelings }}
      relabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "coldaisle.monitoringMetadata" (list $ "rules" .labels) | nindent 2 }}
spec:
  {{- include "coldaisle.ruleFile" $ | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "coldaisle.monitoringMetadata" (list $ "dashboard" .labels) | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  coldaisle.json: |
    {{- $.Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
