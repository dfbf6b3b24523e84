"""Finds the release, and reads what is in its namespace."""

import asyncio
from collections.abc import Sequence

from coldaisle.plugin.doctor.collect.reads import attempt, whole_objects
from coldaisle.plugin.doctor.collect.release import (
    CONTROL_PLANE_SELECTOR,
    SELECTOR,
    Release,
    releases,
)
from coldaisle.plugin.doctor.collect.rights import EVICTION, SWITCHING, Right, granted, review_of
from coldaisle.plugin.doctor.collect.snapshot import Installation
from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle_cluster.api.client import Api, Json, unless_absent
from coldaisle_cluster.process.heartbeat import LABEL, read_roll
from coldaisle_cluster.resources.source_report import read_report

_LEASES = "/apis/coordination.k8s.io/v1"


async def read_installation(api: Api, namespaces: Sequence[str]) -> Installation:
    """The release, and what is in its namespace.

    `namespaces` are where to look first, and the only places for a user with few rights.
    """
    found = await _find_releases(api, namespaces)
    if isinstance(found, UnreadError):
        return Installation.unread(found, found)
    if not found:
        return await _without_release(api)
    preferred = (each for name in namespaces for each in found if each.namespace == name)
    release = next(preferred, found[0])
    namespace = release.namespace
    return Installation(
        releases=found,
        release=release,
        leases=await whole_objects(api, f"{_LEASES}/namespaces/{namespace}/leases"),
        roll=await attempt(f"list leases in namespace {namespace}", read_roll(api, namespace)),
        source_report=await attempt(_reading(namespace), read_report(api, namespace)),
        pods=await whole_objects(
            api, f"/api/v1/namespaces/{namespace}/pods", labelSelector=SELECTOR
        ),
        scheduler_configuration=await attempt(_reading(namespace), _configuration(api, release)),
        control_plane_schedulers=await _control_plane_schedulers(api)
        if release.is_attached
        else (),
        denied=await attempt("create subjectaccessreviews", _denied(api, release)),
    )


async def _find_releases(api: Api, namespaces: Sequence[str]) -> tuple[Release, ...] | UnreadError:
    everywhere = await whole_objects(api, "/apis/apps/v1/deployments", labelSelector=SELECTOR)
    if not isinstance(everywhere, UnreadError):
        return releases(everywhere)
    for namespace in namespaces:
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
        there = await whole_objects(api, path, labelSelector=SELECTOR)
        if there and not isinstance(there, UnreadError):
            return releases(there)
    return UnreadError(f"{everywhere}, so name the release's namespace with -n")


async def _without_release(api: Api) -> Installation:
    """What the Leases show of programs that were started by hand."""
    leases = await whole_objects(api, f"{_LEASES}/leases", labelSelector=LABEL)
    absent = Installation.unread((), UnreadError("there is no release"))
    if isinstance(leases, UnreadError) or not leases:
        return absent
    latest = max(leases, key=lambda each: each["spec"].get("renewTime", ""))
    namespace = latest["metadata"]["namespace"]
    return absent._replace(
        roll=await attempt("list leases", read_roll(api, namespace)),
        source_report=await attempt(_reading(namespace), read_report(api, namespace)),
    )


async def _configuration(api: Api, release: Release) -> str | None:
    path = f"/api/v1/namespaces/{release.namespace}/configmaps/{release.scheduler_name}"
    item = await unless_absent(api.get(path))
    return (item or {}).get("data", {}).get("config.yaml")


async def _control_plane_schedulers(api: Api) -> list[Json] | UnreadError:
    path = "/api/v1/namespaces/kube-system/pods"
    return await whole_objects(api, path, labelSelector=CONTROL_PLANE_SELECTOR)


async def _denied(api: Api, release: Release) -> list[Right]:
    optional = (*EVICTION, SWITCHING) if "operator" in release.deployments else ()
    rights = list(dict.fromkeys([*granted(release), *optional]))
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    # One alone first: a user who may not ask then leaves one refusal in the audit log.
    reviews = [await api.create(path, review_of(each, release)) for each in rights[:1]]
    reviews += await asyncio.gather(*(api.create(path, review_of(r, release)) for r in rights[1:]))
    answers = zip(rights, reviews, strict=True)
    return [right for right, review in answers if not review["status"]["allowed"]]


def _reading(namespace: str) -> str:
    return f"get configmaps in namespace {namespace}"
