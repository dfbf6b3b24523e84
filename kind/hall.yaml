# What a real hall would bring: BMCs, here simulated, and a Prometheus that scrapes them.
apiVersion: v1
kind: Namespace
metadata:
  name: simulated-hall
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: bmcs, namespace: simulated-hall}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: simulated-hall}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: simulated-hall}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simulated-hall}
subjects:
  - {kind: ServiceAccount, name: bmcs, namespace: simulated-hall}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus, namespace: simulated-hall}
data:
  prometheus.yaml: |
    global: {scrape_interval: 5s}
    scrape_configs:
      - job_name: bmcs
        static_configs:
          - targets: ["127.0.0.1:9290"]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hall, namespace: simulated-hall}
spec:
  selector:
    matchLabels: {app: hall}
  template:
    metadata:
      labels: {app: hall}
    spec:
      serviceAccountName: bmcs
      # The simulator has nothing to save.
      terminationGracePeriodSeconds: 2
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bmcs
          image: localhost/coldaisle:kind
          imagePullPolicy: Never
          command: [python]
          args: [-m, coldaisle_lab.cluster.simulator, "127.0.0.1:9290"]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: prometheus
          # The version that the tests run.
          image: quay.io/prometheus/prometheus:v2.34.0
          args:
            - --config.file=/etc/hall/prometheus.yaml
            - --storage.tsdb.path=/prometheus
            - --web.listen-address=:9090
            # Prometheus takes samples as old as half a block.
            - --storage.tsdb.min-block-duration=3d
            - --storage.tsdb.max-block-duration=3d
          securityContext: *confined
          readinessProbe:
            httpGet: {path: /-/ready, port: 9090}
          volumeMounts:
            - {name: config, mountPath: /etc/hall, readOnly: true}
            - {name: data, mountPath: /prometheus}
      volumes:
        - {name: config, configMap: {name: prometheus}}
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: prometheus, namespace: simulated-hall}
spec:
  selector: {app: hall}
  ports:
    - port: 9090
