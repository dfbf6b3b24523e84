"""Finds what was named, and explains it."""

import sys

from rich.console import Group

from coldaisle.plugin.explain import node, node_text, pod, pod_text
from coldaisle.plugin.explain.target import Target, find
from coldaisle.plugin.reader import Reader
from coldaisle_cluster.api.client import Api


async def run(
    api: Api, target: Target, now: bool, everything: bool
) -> tuple[pod.PodExplanation | node.NodeExplanation, Group]:
    kind, item = await find(api, target)
    reader, shown = Reader(api), sys.maxsize if everything else None
    if kind == "node":
        of_node = await node.read_node(reader, target.name, shown)
        return of_node, node_text.describe(of_node)
    of_pod = await pod.read_pod(reader, item, shown, now=now or everything)
    return of_pod, pod_text.describe(of_pod)
