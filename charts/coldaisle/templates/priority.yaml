{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "coldaisle.clusterMetadata" (list . "critical") | nindent 2 }}
description: For Coldaisle's own pods, which other pods wait for.
# The most that a class other than the system's may have.
value: 1000000000
{{- end }}
