# Five nodes in two racks. kind can label nodes but not annotate them, so kind/install.sh turns
# these labels into Coldaisle's annotations.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: coldaisle
nodes:
  - role: control-plane
    labels: {rack: a1, position: "1", slot: "1"}
  - role: worker
    labels: {rack: a1, position: "1", slot: "2"}
  - role: worker
    labels: {rack: a1, position: "1", slot: "3"}
  - role: worker
    labels: {rack: a2, position: "2", slot: "1"}
  - role: worker
    labels: {rack: a2, position: "2", slot: "3"}
