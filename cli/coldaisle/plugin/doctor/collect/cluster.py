"""The one read of the cluster. Nothing is changed."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version

from pydantic import ValidationError

from coldaisle.plugin.doctor.checks.setup.uninstall import KYVERNO_RULE
from coldaisle.plugin.doctor.collect.bmcs import Answer, ask_bmcs
from coldaisle.plugin.doctor.collect.installation import read_installation
from coldaisle.plugin.doctor.collect.reads import attempt, cached_pods, listed
from coldaisle.plugin.doctor.collect.release import SELECTOR
from coldaisle.plugin.doctor.collect.snapshot import Installation, Snapshot
from coldaisle.plugin.doctor.collect.units import ReadUnit, read_units
from coldaisle.plugin.doctor.collect.workloads import (
    OTHER_PODS,
    TEMPLATES,
    Workload,
    pending_pod,
    workload_of_pod,
    workload_of_template,
)
from coldaisle.plugin.doctor.shell import Shell
from coldaisle.plugin.doctor.unread import UnreadError, known_or
from coldaisle.plugin.namespace import release_namespace
from coldaisle.plugin.reader import Reader
from coldaisle_cluster.api.client import Api, Json, unless_absent
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.bundles.loader import ModelLoader, load_model
from coldaisle_cluster.chart import SCHEDULER_NAME, chart_folder
from coldaisle_cluster.objects.pods import UNFINISHED
from coldaisle_cluster.resources import RESOURCES, CoolingUnit, NodePower, ThermalModel
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_models.support.errors import BundleError
from coldaisle_operator.rebalancing.replacement.admission import OPT_IN_LABEL

_OPTED_IN = f"spec.schedulerName={SCHEDULER_NAME},{UNFINISHED}"
_UNBOUND = "spec.nodeName=,status.phase=Pending"
_SAMPLED_NODES = 20


async def take_snapshot(
    api: Api, shell: Shell, namespaces: Sequence[str], *, asks_bmcs: bool = True
) -> Snapshot:
    """All that the checks need. Raises only if the API server cannot be asked at all."""
    server_version = (await api.get("/version"))["gitVersion"]
    discovered = await unless_absent(api.get(f"/apis/{GROUP}/{VERSION}"))
    served = {each["name"] for each in discovered["resources"]} if discovered else set()
    # Leases lapse in seconds, so they are read before the long lists are.
    now, installation = api.clock(), await read_installation(api, namespaces)
    reader = Reader(api)
    store, loader = reader.store, ModelLoader(reader.store)
    watches = store.node_watch(), store.telemetry_watch(), store.zone_watch(), loader.watch
    units: list[CoolingUnit] = []
    unit_watch = Watch(
        CoolingUnit.path(),
        lambda item: units.append(CoolingUnit.model_validate(item)),
        lambda _: None,
    )
    (unread, malformed), pending, workloads = await asyncio.gather(
        _list_all(api, (*watches, unit_watch, reader.power_watch())),
        cached_pods(api, pending_pod, fieldSelector=_UNBOUND),
        _workloads(api),
    )
    models = unread.get(ThermalModel.plural, loader.published)
    return Snapshot(
        now=now,
        shell=shell,
        version=version("coldaisle"),
        chart=chart_folder(),
        server_version=server_version,
        installation=installation,
        unserved=[f"{each.plural}.{GROUP}" for each in RESOURCES if each.plural not in served],
        definitions=await attempt("get customresourcedefinitions", _definitions(api)),
        malformed=malformed,
        store=store,
        unread=unread,
        models=models,
        load_problems=models
        if isinstance(models, UnreadError)
        else await attempt("get the models' configmaps", _load_problems(api, models)),
        units=(unread.get(CoolingUnit.plural) or await _read_units(api, installation, units))
        if CoolingUnit.plural in served
        else (),
        powers=unread.get(NodePower.plural, reader.powers),
        bmcs=await _ask_bmcs(reader, installation) if reader.powers and asks_bmcs else {},
        has_opted_in_pod=await _has_opted_in_pod(api, list(store.nodes)),
        pending_pods=pending,
        workloads=workloads,
        namespace_labels=await attempt("list namespaces", _namespace_labels(api)),
        has_policy=await attempt("list mutatingadmissionpolicies", _has_policy(api)),
        has_kyverno_rule=await attempt("get Kyverno's clusterpolicies", _has_kyverno_rule(api)),
    )


async def _list_all(
    api: Api, watches: Sequence[Watch]
) -> tuple[dict[str, UnreadError], dict[str, str]]:
    """Why a kind could not be listed, and what is wrong with each object that was left out."""
    unread, malformed = {}, {}

    async def list_once(watch: Watch) -> None:
        def note(item: Json, error: Exception) -> None:
            malformed[f"{watch.kind}/{item['metadata']['name']}"] = _first_problem(error)

        watch.report_unreadable = note
        if isinstance(result := await attempt(f"list {watch.kind}", watch.list(api)), UnreadError):
            unread[watch.kind] = result

    await asyncio.gather(*map(list_once, watches))
    return unread, malformed


def _first_problem(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"


async def _definitions(api: Api) -> dict[str, Json]:
    path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    return {
        each.plural: item
        for each in RESOURCES
        if (item := await unless_absent(api.get(f"{path}/{each.plural}.{GROUP}")))
    }


async def _load_problems(api: Api, models: Mapping[str, ThermalModel]) -> dict[str, str]:
    problems = {}
    for zone, model in models.items():
        try:
            if model.in_use:
                await load_model(api, zone, model.in_use)
        except BundleError as error:
            problems[zone] = str(error)
    return problems


async def _read_units(
    api: Api, installation: Installation, units: Sequence[CoolingUnit]
) -> list[ReadUnit]:
    if not units:
        return []
    return await read_units(api, await _namespace(api, installation), units)


async def _ask_bmcs(reader: Reader, installation: Installation) -> dict[str, Answer]:
    release = known_or(installation.release, None)
    namespace = await _namespace(reader.api, installation)
    return await ask_bmcs(reader.api, namespace, reader.store, reader.powers, release)


async def _namespace(api: Api, installation: Installation) -> str:
    release = installation.release
    return await release_namespace(api) if isinstance(release, UnreadError) else release.namespace


async def _has_opted_in_pod(api: Api, nodes: Sequence[str]) -> bool | UnreadError:
    """Whether a pod names the scheduler. A sample of nodes is tried first, to keep lists short."""
    sample = nodes[:: len(nodes) // _SAMPLED_NODES + 1]
    for selector in (*(f"{_OPTED_IN},spec.nodeName={name}" for name in sample), _OPTED_IN):
        if found := await cached_pods(api, bool, fieldSelector=selector):
            return found if isinstance(found, UnreadError) else True
    return False


async def _workloads(api: Api) -> list[list[Workload] | UnreadError]:
    templates = (
        listed(api, path, partial(workload_of_template, kind), labelSelector=selector)
        for kind, path, selector in TEMPLATES
    )
    selectors = {"labelSelector": OTHER_PODS, "fieldSelector": _OPTED_IN}
    return await asyncio.gather(*templates, cached_pods(api, workload_of_pod, **selectors))


async def _namespace_labels(api: Api) -> dict[str, str]:
    labelled = await api.items("/api/v1/namespaces", labelSelector=OPT_IN_LABEL)
    return {each["metadata"]["name"]: each["metadata"]["labels"][OPT_IN_LABEL] for each in labelled}


async def _has_policy(api: Api) -> bool:
    group = "/apis/admissionregistration.k8s.io"
    for each in (await api.get(group))["versions"]:
        root = f"{group}/{each['version']}/mutatingadmission"
        policies = await unless_absent(api.items(f"{root}policies", labelSelector=SELECTOR))
        if policies is not None:
            return bool(
                policies and await api.items(f"{root}policybindings", labelSelector=SELECTOR)
            )
    return False


async def _has_kyverno_rule(api: Api) -> bool:
    """Whether the rule exists. Discovery is asked first, as anyone may read that."""
    group = "/apis/kyverno.io/v1"
    is_installed = await unless_absent(api.get(group))
    return bool(
        is_installed and await unless_absent(api.get(f"{group}/clusterpolicies/{KYVERNO_RULE}"))
    )
