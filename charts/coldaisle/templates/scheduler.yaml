{{- $attach := .Values.attach }}
{{- $selector := printf "%s\napp.kubernetes.io/component: scheduler" (include "coldaisle.selector" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
data:
  config.yaml: |
    {{- include "coldaisle.schedulerConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
  annotations:
    # What `kubectl coldaisle doctor` compares the roles and the ConfigMap with.
    coldaisle.dev/rights: {{ include "coldaisle.rights" (list . "scheduler") | quote }}
    coldaisle.dev/scheduler-config: {{ include "coldaisle.schedulerConfig" . | fromYaml | toJson | quote }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "coldaisle.labels" . | nindent 8 }}
        app.kubernetes.io/component: scheduler
      annotations:
        # kube-scheduler reads its configuration once.
        checksum/config: {{ include "coldaisle.schedulerConfig" . | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: extender
    spec:
      {{- include "coldaisle.pod" (list . "scheduler") | nindent 6 }}
      # Replicas share a node only in a cluster that has no other for them.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      containers:
        {{- if not $attach.enabled }}
        - name: kube-scheduler
          image: "{{ .Values.scheduler.image.repository }}:{{ include "coldaisle.schedulerTag" . }}"
          imagePullPolicy: {{ .Values.scheduler.image.pullPolicy }}
          command: [kube-scheduler]
          args:
            - --config=/etc/coldaisle/config.yaml
            - --secure-port={{ include "coldaisle.schedulerPort" . }}
            {{- if semverCompare "<1.34.0-0" (include "coldaisle.kubeVersion" .) }}
            # Here the extender cannot wake a pod whose preemption it vetoed. The default is 5m.
            - --pod-max-in-unschedulable-pods-duration=30s
            {{- end }}
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: https, containerPort: {{ include "coldaisle.schedulerPort" . }}}
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.scheduler.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/coldaisle, readOnly: true}
        # Not an init sidecar: an extender that cannot start must not hold the scheduler back.
        {{- end }}
        - name: extender
          {{- include "coldaisle.container" . | nindent 10 }}
          ports:
            - {name: metrics, containerPort: {{ include "coldaisle.healthPort" . }}}
            {{- if $attach.enabled }}
            - {name: extender, containerPort: {{ include "coldaisle.extenderTLSPort" . }}}
            {{- end }}
          args:
            - extender
            - --port={{ include "coldaisle.extenderPort" . }}
            - --health-address=:{{ include "coldaisle.healthPort" . }}
            - --namespace={{ .Release.Namespace }}
            {{- if .Values.shadow }}
            - --shadow
            {{- end }}
            {{- if $attach.enabled }}
            - --tls-address=:{{ include "coldaisle.extenderTLSPort" . }}
            - --tls-dir=/etc/coldaisle/tls
            - {{ printf "--tls-client-name=%s" $attach.clientName | quote }}
            {{- else }}
            - --scheduler-lease={{ include "coldaisle.name" . }}-scheduler
            - --scheduler-health-url=https://127.0.0.1:{{ include "coldaisle.schedulerPort" . }}/healthz
            {{- end }}
            {{- range .Values.extender.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            {{- toYaml .Values.extender.resources | nindent 12 }}
          {{- if $attach.enabled }}
          # Until kube-proxy has dropped this pod, a refused call would place a pod blindly.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: tls, mountPath: /etc/coldaisle/tls, readOnly: true}
          {{- end }}
      volumes:
        {{- if $attach.enabled }}
        - name: tls
          secret:
            secretName: {{ required "attach.enabled needs attach.tlsSecret" $attach.tlsSecret | quote }}
        {{- else }}
        - name: config
          configMap:
            name: {{ include "coldaisle.name" . }}-scheduler
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "coldaisle.metadata" (list . "scheduler") | nindent 2 }}
spec:
  maxUnavailable: 1
  # A replica that is broken anyway must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- if $attach.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "coldaisle.metadata" (list . "extender") | nindent 2 }}
spec:
  clusterIP: {{ required "attach.enabled needs attach.clusterIP" $attach.clusterIP | quote }}
  # An extender knows only its own answers until their bindings arrive, so a scheduler keeps to one.
  sessionAffinity: ClientIP
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: extender, port: 443, targetPort: extender}
{{- end }}
