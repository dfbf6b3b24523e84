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

{{/* The rule for BMCs or cooling units. Takes their `to`, `ports` and `udpPorts`. */}}
{{- define "coldaisle.equipmentRule" -}}
- ports:
    {{- range .ports }}
    - {protocol: TCP, port: {{ . }}}
    {{- end }}
    {{- range .udpPorts }}
    - {protocol: UDP, port: {{ . }}}
    {{- end }}
  {{- with .to }}
  to:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* To resolve names. */}}
{{- define "coldaisle.dnsRule" -}}
- ports:
    - {protocol: UDP, port: 53}
    - {protocol: TCP, port: 53}
{{- end }}

{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $health := include "coldaisle.healthPort" . }}
{{- $apiServer := include "coldaisle.networkRule" (list "to" $policy.apiServer.to $policy.apiServer.ports) }}
{{- /* A rule without ports would open them all. */}}
{{- $hasUnits := or $policy.coolingUnits.ports $policy.coolingUnits.udpPorts }}
{{- $hasBMCs := and (include "coldaisle.switches" .) (or $policy.bmcs.ports $policy.bmcs.udpPorts) }}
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
  {{- include "coldaisle.outlivesOperator" . | nindent 2 }}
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
    {{- if $hasUnits }}
    {{- include "coldaisle.equipmentRule" $policy.coolingUnits | nindent 4 }}
    {{- end }}
    {{- if $hasBMCs }}
    {{- include "coldaisle.equipmentRule" $policy.bmcs | nindent 4 }}
    {{- end }}
    {{- if or .Values.prometheus.url $hasWebhook $hasUnits $hasBMCs }}
    {{- include "coldaisle.dnsRule" . | nindent 4 }}
    {{- end }}
{{- /* Each uninstall hook, with the equipment that it talks to. */}}
{{- $hooks := dict }}
{{- if include "coldaisle.switches" . }}
{{- $_ := set $hooks "start-nodes" $policy.bmcs }}
{{- end }}
{{- if .Values.coolingUnits.restoreInJob }}
{{- $_ := set $hooks "restore-cooling" $policy.coolingUnits }}
{{- end }}
{{- range $component, $equipment := $hooks }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "coldaisle.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "coldaisle.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- $apiServer | nindent 4 }}
    {{- if or $equipment.ports $equipment.udpPorts }}
    {{- include "coldaisle.equipmentRule" $equipment | nindent 4 }}
    {{- include "coldaisle.dnsRule" $ | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
