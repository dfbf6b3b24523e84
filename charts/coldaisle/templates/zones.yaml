{{- range $name, $spec := .Values.zones }}
---
apiVersion: coldaisle.dev/v1alpha1
kind: CoolingZone
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "coldaisle.labels" $ | nindent 4 }}
  annotations:
    # Its status holds what advice and rebalancing must remember, such as the supply air to go back to.
    {{- include "coldaisle.keep" $ | nindent 4 }}
    # So that it stops evicting when it leaves the values.
    coldaisle.dev/from-values: "true"
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
