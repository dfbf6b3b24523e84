#!/usr/bin/env bash
# Annotates the racks of the kind cluster, gives it simulated BMCs, and installs the chart.
set -euo pipefail
cd "$(dirname "$0")/.."

# Never the current context, which may be a real cluster's.
context=kind-coldaisle
kubectl() { command kubectl --context "$context" "$@"; }

kubectl get nodes --selector rack --no-headers --output \
  custom-columns=:.metadata.name,:.metadata.labels.rack,:.metadata.labels.position,:.metadata.labels.slot |
  while read -r node rack position slot; do
    kubectl annotate --overwrite node "$node" coldaisle.dev/zone=hall coldaisle.dev/row=a \
      "coldaisle.dev/rack=$rack" "coldaisle.dev/position=$position" "coldaisle.dev/slot=$slot"
  done

kubectl apply --filename kind/hall.yaml
helm upgrade --install coldaisle charts/coldaisle --kube-context "$context" \
  --namespace coldaisle-system --create-namespace --values kind/values.yaml
