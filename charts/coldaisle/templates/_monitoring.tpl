{{/* Takes the root context, the name's suffix and the labels by which the object is found. */}}
{{- define "coldaisle.monitoringMetadata" -}}
{{- $metadata := include "coldaisle.metadata" (initial .) | fromYaml -}}
{{- toYaml (merge (dict "labels" (deepCopy (last .))) $metadata) -}}
{{- end }}

{{/* monitoring/rules.yaml, with the release's namespace and the user's changes. */}}
{{- define "coldaisle.ruleFile" -}}
{{- $values := .Values.monitoring.rules -}}
{{- $file := .Files.Get "monitoring/rules.yaml" | fromYaml -}}
{{- $unknown := keys $values.overrides -}}
{{- range $group := $file.groups -}}
  {{- $rules := list -}}
  {{- range $rule := $group.rules -}}
    {{- $override := dict -}}
    {{- if $rule.alert -}}
      {{- $override = get $values.overrides $rule.alert | default dict -}}
      {{- $unknown = without $unknown $rule.alert -}}
      {{- $_ := set $rule.labels "namespace" $.Release.Namespace -}}
      {{- with $values.sourceUrl -}}
        {{- $_ := set $rule.annotations "runbook_url" (printf "%s/%s" (trimSuffix "/" .) $rule.annotations.runbook_url) -}}
      {{- end -}}
    {{- end -}}
    {{- if dig "enabled" true $override -}}
      {{- $rules = append $rules (mergeOverwrite $rule (omit $override "enabled")) -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $group "rules" $rules -}}
{{- end -}}
{{- with $unknown -}}
  {{- fail (printf "monitoring.rules.overrides: there is no alert %s" (sortAlpha . | join ", ")) -}}
{{- end -}}
{{- toYaml $file -}}
{{- end }}
