{{/* The prefix of every object's name, short enough to leave room for a suffix. */}}
{{- define "coldaisle.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "coldaisle.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "coldaisle.labels" -}}
{{ include "coldaisle.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- /* Tells `kubectl coldaisle doctor` not to suggest an upgrade with this chart alone. */}}
{{- if not .Chart.IsRoot }}
app.kubernetes.io/part-of: {{ .Template.BasePath | splitList "/" | first }}
{{- end }}
{{- end }}

{{/* Takes the root context and the name's suffix. */}}
{{- define "coldaisle.clusterMetadata" -}}
{{- $root := first . -}}
name: {{ include "coldaisle.name" $root }}-{{ last . }}
labels:
  {{- include "coldaisle.labels" $root | nindent 2 }}
{{- end }}

{{/* Takes the root context and the name's suffix. */}}
{{- define "coldaisle.metadata" -}}
{{ include "coldaisle.clusterMetadata" . }}
namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* Annotations for what must outlive the release. Argo CD would prune it despite Helm's. */}}
{{- define "coldaisle.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false
argocd.argoproj.io/compare-options: IgnoreExtraneous
{{- end }}

{{/* For what a stopping operator needs to restore cooling units: Argo CD then deletes it last. */}}
{{- define "coldaisle.outlivesOperator" -}}
annotations: {argocd.argoproj.io/sync-wave: "-1"}
{{- end }}

{{/* Takes the root context and the component. */}}
{{- define "coldaisle.subjects" -}}
- kind: ServiceAccount
  name: {{ include "coldaisle.name" (first .) }}-{{ last . }}
  namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/*
The rules of a component's roles as JSON, each with its namespace if it has one.
Takes the root context and the component.
*/}}
{{- define "coldaisle.rights" -}}
{{- $root := first . -}}
{{- $rules := list -}}
{{- range include (printf "%s/%s-rbac.yaml" $root.Template.BasePath (last .)) $root | splitList "\n---\n" -}}
{{- $role := fromYaml . -}}
{{- range $role.rules -}}
{{- $rules = append $rules (merge . (pick $role.metadata "namespace")) -}}
{{- end -}}
{{- end -}}
{{ toJson $rules }}
{{- end }}

{{/* What both pods share. Takes the root context and the component. */}}
{{- define "coldaisle.pod" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "coldaisle.name" $root }}-{{ last . }}
# Nothing that brings Coldaisle up may wait for Coldaisle.
schedulerName: default-scheduler
priorityClassName: {{ $root.Values.priorityClassName | default (printf "%s-critical" (include "coldaisle.name" $root)) | quote }}
enableServiceLinks: false
securityContext:
  {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (get $root.Values (last .)) "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "coldaisle.healthPort" -}}8080{{- end }}
{{- define "coldaisle.extenderPort" -}}8888{{- end }}
{{- define "coldaisle.extenderTLSPort" -}}8443{{- end }}
{{- define "coldaisle.schedulerPort" -}}10259{{- end }}

{{/* The name in the extender's certificate. */}}
{{- define "coldaisle.extenderHost" -}}
{{ include "coldaisle.name" . }}-extender.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Not empty if the operator may switch nodes. */}}
{{- define "coldaisle.switches" -}}
{{- if and .Values.power.allowSwitching (not .Values.shadow) }}true{{ end -}}
{{- end }}

{{/* What all containers of Coldaisle's image share. */}}
{{- define "coldaisle.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* What the operator's and the extender's containers share. */}}
{{- define "coldaisle.container" -}}
{{ include "coldaisle.image" . }}
command: [coldaisle]
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  timeoutSeconds: 5
{{- end }}

{{/*
The cluster's version, as the stock images are tagged. Distributions add suffixes such as +k3s1.
Argo CD passes no patch number, and then the minor version's first release is taken.
*/}}
{{- define "coldaisle.kubeVersion" -}}
{{- $version := regexFind "[0-9]+\\.[0-9]+(\\.[0-9]+(-(alpha|beta|rc)\\.[0-9]+)?)?" .Capabilities.KubeVersion.Version -}}
v{{ (semver $version).String }}
{{- end }}

{{- define "coldaisle.schedulerTag" -}}
{{ .Values.scheduler.image.tag | default (include "coldaisle.kubeVersion" .) }}
{{- end }}

{{/* The claim that holds the history, or nothing. */}}
{{- define "coldaisle.historyClaim" -}}
{{- $history := .Values.operator.history -}}
{{- if $history.existingClaim -}}
{{ $history.existingClaim }}
{{- else if kindIs "bool" $history.persistent | ternary $history.persistent (empty .Values.prometheus.url) -}}
{{ include "coldaisle.name" . }}-history
{{- end -}}
{{- end }}

{{/* The Secrets for Prometheus, under the file names that the operator reads, or nothing. */}}
{{- define "coldaisle.credentials" -}}
{{- $files := dict "ca" "ca.crt" "certificate" "tls.crt" "privateKey" "tls.key" -}}
{{- range $name, $from := .Values.prometheus.credentials }}
{{- if $from.secretName }}
- secret:
    name: {{ quote $from.secretName }}
    items: [{key: {{ quote $from.key }}, path: {{ get $files $name | default $name }}}]
{{- end }}
{{- end }}
{{- end }}
