#!/usr/bin/env bash
# Checks that the kind cluster's Coldaisle reads, learns, refuses, wakes and places.
set -euo pipefail

kubectl() { command kubectl --context kind-coldaisle --namespace default "$@"; }
await() { kubectl wait --timeout=3m "$@"; }
limit_zone() { kubectl patch coolingzone hall --type=merge --patch "{\"spec\": $1}"; }
restore_zone() { limit_zone '{"strict": null, "redlineCelsius": null}'; }
watts() { kubectl get nodetelemetry "$1" --output 'jsonpath={.status.powerWatts}'; }

echo "== Every node has a reading, and the hall has a model"
nodes=$(kubectl get nodes --no-headers | wc -l)
await coolingzone/hall --for="jsonpath={.status.reportingInlets}=$((nodes))"
await thermalmodel/hall --for=create
await thermalmodel/hall --for='jsonpath={.status.current.inlet.method}'

echo "== A strict zone that is too hot leaves a pod waiting"
trap 'restore_zone; kubectl delete pod smoke --ignore-not-found --wait=false' EXIT
limit_zone '{"strict": true, "redlineCelsius": 10}'
await coolingzone/hall --for=condition=OverRedline
# Each of kind's nodes claims all of the host's CPUs.
cpus=$(kubectl get nodes --output 'jsonpath={.items[0].status.capacity.cpu}')
kubectl create --filename - << END
apiVersion: v1
kind: Pod
metadata: {name: smoke}
spec:
  schedulerName: coldaisle
  containers:
    - name: pause
      image: registry.k8s.io/pause:3.10
      resources: {requests: {cpu: $((cpus * 250))m}}
END
await pod/smoke --for=condition=PodScheduled=False
kubectl get pod smoke --output 'jsonpath={.status.conditions[0].message}' | grep 'too hot'
before=$(kubectl get nodetelemetries --no-headers --output custom-columns=:.metadata.name,:.status.powerWatts)

# Left alone, kube-scheduler would not try again for five minutes.
echo "== The pod is woken and placed once there is room"
restore_zone
await pod/smoke --for=condition=Ready
node=$(kubectl get pod smoke --output 'jsonpath={.spec.nodeName}')

echo "== Its node draws more power"
idle=$(awk -v node="$node" '$1 == node { print int($2) }' <<< "$before")
for _ in {1..120}; do
  busy=$(watts "$node")
  if ((${busy%.*} > idle + 50)); then
    echo "$node went from $idle W to $busy W"
    exit 0
  fi
  sleep 1
done
echo "$node still draws $busy W, as against $idle W before" >&2
exit 1
