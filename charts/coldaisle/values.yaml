# The image of the operator and the extender. None is published: build the Dockerfile, push the
# result to your registry and name it here.
image:
  repository: localhost/coldaisle
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For all pods, as in a pod's spec.
imagePullSecrets: []

# Record where Coldaisle would have put each pod, of any scheduler, and change nothing. Pods that
# name Coldaisle are placed as by the stock scheduler, none is opted in or evicted, and advice is
# sent nowhere.
shadow: false

# Opt in the new pods of namespaces labelled coldaisle.dev/scheduling=enabled. The cluster must
# serve MutatingAdmissionPolicy.
namespaceOptIn: false

# CoolingZones: each key is a zone's name, and holds its spec. `kubectl explain coolingzone.spec`
# has the fields and their defaults. Helm never deletes these.
#   zones:
#     hall-a: {redlineCelsius: 25, rackPowerCapsWatts: {a1: 9000}}
zones: {}

prometheus:
  # Where the operator reads from. Without it, something else must write NodeTelemetry.
  url: ""
  # Keys of Secrets in the release's namespace. Each is used if it has a `secretName`, and a
  # rotated one takes effect without a restart.
  credentials:
    token: {secretName: "", key: token}
    username: {secretName: "", key: username}
    password: {secretName: "", key: password}
    # Lines of "NAME: VALUE".
    headers: {secretName: "", key: headers}
    ca: {secretName: "", key: ca.crt}
    certificate: {secretName: "", key: tls.crt}
    privateKey: {secretName: "", key: tls.key}
  # Headers that are no secret, such as X-Scope-OrgID.
  headers: {}
  # PromQL by field, such as inlet_celsius, in place of the presets. supply_celsius,
  # cooling_watts and outdoor_celsius have no preset, and can have one for each zone: FIELD/ZONE.
  queries: {}
  # A label that names a series' node, if it is not one of the usual ones.
  nodeLabel: ""
  # Sensors to prefer to the known ones, wherever a node has them.
  inletSensors: []
  powerSensors: []

rebalancing:
  # Give the operator the right to evict pods. It uses it only in zones whose mode is Evict.
  allowEviction: false

power:
  # Give the operator the rights to switch nodes: to patch Nodes, NodePowers and BareMetalHosts, and
  # to read Secrets in its namespace. It uses them only in zones whose power mode is Switch. An upgrade
  # that takes them away is held until the stopped nodes are back.
  allowSwitching: false
  # The only Secrets that it may read. With none, any in its namespace.
  secretNames: []

advice:
  # A Secret in the release's namespace with the cooling controller's `url` and `token`, and for a
  # private authority `ca.crt`. Without it, advice is published but sent nowhere.
  webhookSecret: ""

coolingUnits:
  # The Secrets in the release's namespace that CoolingUnits name. The operator may read only these.
  secretNames: []
  # No uninstall goes on until the operator has restored the units. This also runs
  # `kubectl coldaisle restore-cooling --all` in a Job, for an operator that may be down.
  restoreInJob: false

operator:
  # Options of `coldaisle operator`.
  extraArgs: []
  # As in a container's spec. For example, a proxy's address.
  extraEnv: []
  # As in a pod's spec.
  extraVolumes: []
  # As in a container's spec.
  extraVolumeMounts: []
  # Training runs in this container, and takes most of the memory.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  history:
    # Keep the watched readings on a PersistentVolumeClaim. By default there is a claim only
    # without prometheus.url, because the volume then holds the only copy of the history.
    persistent: null
    size: 2Gi
    # Defaults to the cluster's default class.
    storageClassName: ""
    # Use this claim instead of creating one.
    existingClaim: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

scheduler:
  # One leads, and the others stand by.
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    # Defaults to the cluster's version.
    tag: ""
    pullPolicy: IfNotPresent
  # Options of kube-scheduler.
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

extender:
  # Options of `coldaisle extender`.
  extraArgs: []
  # No CPU limit: the scheduler waits for every answer, so throttling would slow all placement.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}

# Run no second scheduler, and let the cluster's own call the extender over mutual TLS. That takes
# a change to the control plane: see docs/default-scheduler.md.
attach:
  enabled: false
  # A free address in the cluster's range for Services. kube-scheduler runs on the host's network,
  # where their names do not resolve.
  clusterIP: ""
  # A Secret in the release's namespace with the extender's `tls.crt` and `tls.key`, and the
  # `ca.crt` that signed the scheduler's certificate.
  tlsSecret: ""
  # The common name in the scheduler's certificate. Any other client is refused.
  clientName: kube-scheduler
  # Paths as kube-scheduler sees them: its kubeconfig, and the folder with its own `tls.crt` and
  # `tls.key` and the `ca.crt` that signed the extender's certificate.
  schedulerKubeconfig: /etc/kubernetes/scheduler.conf
  schedulerTLSDir: /etc/kubernetes/coldaisle

# Scraping, alerts and a dashboard: see docs/operating.md.
monitoring:
  serviceMonitor:
    # Have prometheus-operator scrape the operator and every extender.
    enabled: false
    # Those that your Prometheus selects by, such as `release: kube-prometheus-stack`.
    labels: {}
    # At most 1m, or the alerts on rates miss. Defaults to Prometheus' own.
    interval: ""
    # As in a ServiceMonitor's endpoint.
    relabelings: []
  rules:
    # Install the alerts as a PrometheusRule.
    enabled: false
    # Those that your Prometheus selects by.
    labels: {}
    # Where a browser finds the root of your copy of Coldaisle's source. It makes each alert's
    # `runbook_url` a whole address.
    sourceUrl: ""
    # By an alert's name: `enabled: false`, or its `for`, `expr`, `labels` or `annotations`.
    overrides: {}
  dashboard:
    # Install the Grafana dashboard as a ConfigMap.
    enabled: false
    # Those that Grafana's sidecar looks for.
    labels: {grafana_dashboard: "1"}
    # Such as the one that tells the sidecar a folder.
    annotations: {}

networkPolicy:
  # Refuse all traffic but the following. `from` and `to` are NetworkPolicy peers, and none means
  # any address. Ports are those of the pods or hosts, not of a Service in front of them.
  enabled: false
  metrics: {from: []}
  apiServer: {to: [], ports: [443, 6443]}
  # With no ports, the one in prometheus.url.
  prometheus: {to: [], ports: []}
  webhook: {to: [], ports: [443]}
  # Closed until you give ports: 502 over TCP for Modbus, and over UDP 47808 for BACnet and 161 for
  # SNMP.
  coolingUnits: {to: [], ports: [], udpPorts: []}
  # With power.allowSwitching: Redfish over TCP, and IPMI over UDP.
  bmcs: {to: [], ports: [443], udpPorts: [623]}

# A PriorityClass of yours for all pods. By default the chart makes one above every workload's.
priorityClassName: ""

# For all pods. With the next, it meets the `restricted` Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# For all containers.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
