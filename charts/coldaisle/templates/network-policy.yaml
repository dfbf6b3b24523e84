{{/* A rule of a NetworkPolicy. Takes "from" or "to", the peers and the TCP ports. */}}
{{- define "coldaisle.networkRule" -}}
- ports:
    {{- range last . }}
    - {protocol: TCP, port: {{ . }}}
    {{- end }}
  {{- with index . 1 }}
  {{ first $ }}:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $health := include "coldaisle.healthPort" . }}
{{- $apiServer := include "coldaisle.networkRule" (list "to" $policy.apiServer.to $policy.apiServer.ports) }}
{{- $hasWebhook := and .Values.advice.webhookSecret (not .Values.shadow) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "coldaisle.selector" . | nindent 6 }}
      app.kubernetes.io/component: scheduler
  policyTypes: [Ingress, Egress]
  ingress:
    {{- if .Values.attach.enabled }}
    {{- include "coldaisle.networkRule" (list "from" $policy.metrics.from (list $health)) | nindent 4 }}
    # Which address a host's call seems to come from depends on the network plugin. The client's
    # certificate guards this port.
    {{- include "coldaisle.networkRule" (list "from" list (list (include "coldaisle.extenderTLSPort" .))) | nindent 4 }}
    {{- else }}
    {{- include "coldaisle.networkRule" (list "from" $policy.metrics.from (list $health (include "coldaisle.schedulerPort" .))) | nindent 4 }}
    {{- end }}
  egress:
    {{- $apiServer | nindent 4 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "coldaisle.metadata" (list . "operator") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "coldaisle.selector" . | nindent 6 }}
      app.kubernetes.io/component: operator
  policyTypes: [Ingress, Egress]
  ingress:
    {{- include "coldaisle.networkRule" (list "from" $policy.metrics.from (list $health)) | nindent 4 }}
  egress:
    {{- $apiServer | nindent 4 }}
    {{- with .Values.prometheus.url }}
    {{- $url := urlParse . }}
    {{- $port := regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80) }}
    {{- include "coldaisle.networkRule" (list "to" $policy.prometheus.to ($policy.prometheus.ports | default (list $port))) | nindent 4 }}
    {{- end }}
    {{- if $hasWebhook }}
    {{- include "coldaisle.networkRule" (list "to" $policy.webhook.to $policy.webhook.ports) | nindent 4 }}
    {{- end }}
    {{- $units := $policy.coolingUnits }}
    {{- if or $units.ports $units.udpPorts }}
    - ports:
        {{- range $units.ports }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
        {{- range $units.udpPorts }}
        - {protocol: UDP, port: {{ . }}}
        {{- end }}
      {{- with $units.to }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- if or .Values.prometheus.url $hasWebhook $units.ports $units.udpPorts }}
    # To resolve their names.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    {{- end }}
{{- end }}
