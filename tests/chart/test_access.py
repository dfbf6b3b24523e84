"""What the chart's accounts may do, as the real API server sees it."""

from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError, connect
from coldaisle_extender.waking.refused import ROOM_ANNOTATION
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from tests.builders import locations

MODES = {
    "default": {},
    "evicting": {"rebalancing": {"allowEviction": True}},
    "switching": {"power": {"allowSwitching": True}},
    "shadow": {"shadow": True},
    "attached": {
        "shadow": False,
        "rebalancing": {"allowEviction": False},
        "power": {"allowSwitching": False},
        "attach": {"enabled": True, "clusterIP": "10.96.0.80", "tlsSecret": "tls"},
    },
}
"""Each adds to those before it."""

NEVER, ALWAYS = set(), set(MODES)
WITH_A_SCHEDULER = ALWAYS - {"attached"}

# The account, the verb, the resource and its group, the namespace, and the modes that allow it.
ACCESS = [
    ("operator", "create", "pods/eviction", "default", {"evicting", "switching"}),
    ("operator", "create", "configmaps", NAMESPACE, ALWAYS),
    ("operator", "patch", "configmaps", NAMESPACE, NEVER),
    ("operator", "create", "configmaps", "default", NEVER),
    ("operator", "get", "configmaps", "kube-system", NEVER),
    ("operator", "list", "configmaps", "", NEVER),
    ("operator", "get", "secrets", NAMESPACE, {"switching"}),
    ("operator", "list", "secrets", NAMESPACE, NEVER),
    ("operator", "get", "secrets", "default", NEVER),
    ("operator", "patch", "nodes", "", {"switching"}),
    ("operator", "delete", "nodes", "", NEVER),
    ("operator", "patch", "nodepowers/status coldaisle.dev", "", {"switching"}),
    ("operator", "create", "nodepowers coldaisle.dev", "", NEVER),
    ("operator", "patch", "baremetalhosts metal3.io", "default", {"switching"}),
    ("operator", "patch", "pods", "default", NEVER),
    ("operator", "delete", "pods", "default", NEVER),
    ("operator", "patch", "coolingzones/status coldaisle.dev", "", ALWAYS),
    ("operator", "patch", "coolingzones coldaisle.dev", "", NEVER),
    ("operator", "delete", "thermalmodels coldaisle.dev", "", NEVER),
    ("scheduler", "get", "configmaps", NAMESPACE, ALWAYS),
    ("scheduler", "create", "configmaps", NAMESPACE, NEVER),
    ("scheduler", "get", "configmaps", "default", NEVER),
    ("scheduler", "get", "configmaps", "kube-system", NEVER),
    ("scheduler", "get", "secrets", NAMESPACE, NEVER),
    ("scheduler", "create", "pods", "default", NEVER),
    ("scheduler", "create", "pods/eviction", "default", NEVER),
    ("scheduler", "create", "pods/binding", "default", WITH_A_SCHEDULER),
    ("scheduler", "delete", "pods", "default", WITH_A_SCHEDULER),
    ("scheduler", "patch", "nodes", "", ALWAYS - {"shadow"}),
    ("scheduler", "patch", "nodes/status", "", NEVER),
    ("scheduler", "delete", "nodes", "", NEVER),
    ("scheduler", "patch", "leases coordination.k8s.io", "kube-node-lease", NEVER),
    ("scheduler", "patch", "thermalmodels/status coldaisle.dev", "", NEVER),
]


async def is_allowed(api, account, verb, target, namespace):
    path, _, group = target.partition(" ")
    resource, _, subresource = path.partition("/")
    asked = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    spec = {
        "user": f"system:serviceaccount:{NAMESPACE}:coldaisle-{account}",
        "groups": ["system:serviceaccounts", "system:authenticated"],
        "resourceAttributes": asked | {"namespace": namespace},
    }
    review = await api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
    return review["status"]["allowed"]


async def test_each_account_may_do_its_job_and_no_more(lab):
    for mode, values in MODES.items():
        await lab.configure(values)

        async def mismatches(mode=mode):
            return [
                asked
                for *asked, modes in ACCESS
                if await is_allowed(lab.api, *asked) != (mode in modes)
            ]

        async def in_force():
            return not await mismatches()

        await lab.wait_for(in_force, f"the rights of the {mode} mode: {await mismatches()}", 10)


OWNER = {"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": "1"}
FORBIDDEN = {
    "a cordon": {"spec": {"unschedulable": True}},
    "a taint": {"spec": {"taints": [{"key": "hot", "effect": "NoExecute"}]}},
    "a label": {"metadata": {"labels": {"cool": "yes"}}},
    "no labels": {"metadata": {"labels": None}},
    "a finalizer": {"metadata": {"finalizers": ["example.com/hold"]}},
    "an owner": {"metadata": {"ownerReferences": [OWNER]}},
    "a new annotation": {"metadata": {"annotations": {ROOM_ANNOTATION: "now", "other": ""}}},
    "another rack": {"metadata": {"annotations": {"coldaisle.dev/rack": "z"}}},
    "no rack": {"metadata": {"annotations": {"coldaisle.dev/rack": None}}},
}


async def test_of_a_node_the_extender_may_change_only_its_annotation(lab):
    await lab.add_nodes(locations("ab"))
    await lab.api.patch(f"{objects.NODES}/b", {"metadata": {"annotations": None, "labels": None}})
    async with connect(await lab.kubeconfig_of("extender")) as api:

        async def refusal(node, change, **query):
            try:
                await api.patch(f"{objects.NODES}/{node}", change, **query)
            except ApiError as error:
                return error.status, "may change only the annotation" in str(error)
            return None

        await lab.wait_for(lambda: refusal("a", FORBIDDEN["a label"], dryRun="All"), "the policy")
        refusals = {case: await refusal("a", change) for case, change in FORBIDDEN.items()}
        assert refusals == dict.fromkeys(FORBIDDEN, (HTTPStatus.FORBIDDEN, True))
        for node, stamp in ("a1", "a2", "b1"):
            assert not await refusal(node, {"metadata": {"annotations": {ROOM_ANNOTATION: stamp}}})
    await lab.api.patch(f"{objects.NODES}/a", FORBIDDEN["a cordon"])


async def test_of_a_pod_an_attached_extender_may_change_only_the_nominated_node(lab):
    await lab.configure(MODES["attached"])
    await lab.create(objects.pod("p"))
    forbidden = [
        {"status": {"phase": "Failed"}},
        {"status": {"message": "new"}},
        {"metadata": {"labels": {"app": "other"}}},
        {"metadata": {"annotations": {"other": ""}}},
    ]
    async with connect(await lab.kubeconfig_of("extender")) as api:

        async def is_refused(change, **query):
            try:
                await api.patch(f"{objects.PODS}/p/status", change, **query)
            except ApiError as error:
                return "may change only the nominated node" in str(error)
            return False

        await lab.wait_for(lambda: is_refused(forbidden[0], dryRun="All"), "the policy")
        assert [await is_refused(change) for change in forbidden] == [True] * len(forbidden)
        for node in ("a", None):
            pod = await api.patch(
                f"{objects.PODS}/p/status", {"status": {"nominatedNodeName": node}}
            )
            assert pod["status"].get("nominatedNodeName") == node
