apiVersion: v2
name: coldaisle
description: A thermal- and energy-aware scheduler for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# The first with ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, thermal, energy, cooling, bare-metal]
