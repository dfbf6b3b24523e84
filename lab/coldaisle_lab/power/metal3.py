"""The part of Metal3's BareMetalHost that switching uses, as its API documents it."""

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster.objects import WORKLOAD_NAMESPACE

HOST_NAMESPACE = WORKLOAD_NAMESPACE


def _object(**types: str) -> Json:
    fields = {name: {"type": type_} for name, type_ in types.items()}
    return {"type": "object", "properties": fields, "x-kubernetes-preserve-unknown-fields": True}


_SCHEMA = {
    "type": "object",
    "properties": {
        "spec": _object(online="boolean", disablePowerOff="boolean") | {"required": ["online"]},
        "status": _object(poweredOn="boolean", operationalStatus="string", errorType="string"),
    },
}

DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "baremetalhosts.metal3.io"},
    "spec": {
        "group": "metal3.io",
        "scope": "Namespaced",
        "names": {"kind": "BareMetalHost", "plural": "baremetalhosts"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": _SCHEMA},
            }
        ],
    },
}


def host(name: str) -> Json:
    return {
        "apiVersion": "metal3.io/v1alpha1",
        "kind": "BareMetalHost",
        "metadata": {"name": name, "namespace": HOST_NAMESPACE},
        "spec": {"online": True},
    }
