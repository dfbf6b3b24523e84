{{- define "coldaisle.schedulerConfig" -}}
{{- $attach := .Values.attach -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
{{- if not $attach.enabled }}
leaderElection:
  leaderElect: true
  resourceName: {{ include "coldaisle.name" . }}-scheduler
  resourceNamespace: {{ .Release.Namespace | quote }}
# Beside a configuration file, the flag --profiling is ignored.
enableProfiling: false
{{- end }}
clientConnection:
  {{- if $attach.enabled }}
  kubeconfig: {{ quote $attach.schedulerKubeconfig }}
  {{- end }}
  # The extender learns of bindings from its watch, so they must not queue in the client.
  qps: 1000
  burst: 2000
{{- $profiles := $attach.enabled | ternary (list "default-scheduler" "coldaisle") (list "coldaisle") }}
{{- if .Values.shadow }}
# In shadow mode this is the stock scheduler, and never calls the extender.
profiles:
  {{- range $profiles }}
  - schedulerName: {{ . }}
  {{- end }}
{{- else }}
# Sampling happens before the extender is asked. A sample can lack every node that keeps the limits.
percentageOfNodesToScore: 100
profiles:
  {{- range $profiles }}
  - schedulerName: {{ . }}
    {{- include "coldaisle.profile" $ | nindent 4 }}
  {{- end }}
extenders:
  {{- if $attach.enabled }}
  - urlPrefix: https://{{ contains ":" $attach.clusterIP | ternary (printf "[%s]" $attach.clusterIP) $attach.clusterIP }}
    enableHTTPS: true
    tlsConfig:
      serverName: {{ include "coldaisle.extenderHost" . }}
      # Without this, kube-scheduler would believe any certificate.
      caFile: {{ printf "%s/ca.crt" $attach.schedulerTLSDir | quote }}
      certFile: {{ printf "%s/tls.crt" $attach.schedulerTLSDir | quote }}
      keyFile: {{ printf "%s/tls.key" $attach.schedulerTLSDir | quote }}
  {{- else }}
  - urlPrefix: http://127.0.0.1:{{ include "coldaisle.extenderPort" . }}
  {{- end }}
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 25
    nodeCacheCapable: true
    # Pods still bind when the extender is down or slow.
    ignorable: true
    httpTimeout: 1s
{{- end }}
{{- end }}

{{- define "coldaisle.profile" -}}
# The extender's filter returns one node, and then nothing is scored. These weights are for the pods
# whose wishes it leaves to the scheduler. A plugin gives up to 100 points × its weight, and the
# extender 250 points a step, up to 2,500.
plugins:
  multiPoint:
    enabled:
      # What a pod asks for outvotes the extender, even by one point: between 20 and 21 replicas
      # on a node, PodTopologySpread sees a difference of only five.
      - {name: TaintToleration, weight: 4500}
      - {name: NodeAffinity, weight: 3000}
      - {name: InterPodAffinity, weight: 3000}
      - {name: PodTopologySpread, weight: 3000}
      - {name: DynamicResources, weight: 3000}
      - {name: VolumeBinding, weight: 3000}
{{- end }}
