"""`kubectl coldaisle explain`."""

from typing import Annotated

import typer

from coldaisle.plugin.cluster import Context, Kubeconfig, Namespace, with_cluster
from coldaisle.plugin.output import Output, finish, show


def explain(
    target: Annotated[
        list[str],
        typer.Argument(metavar="POD|NODE", help="A name, pod/NAME or node/NAME."),
    ],
    now: Annotated[
        bool, typer.Option("--now", help="Decide again, even if the decision was recorded.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="List every node, not the first few. Implies --now.")
    ] = False,
    namespace: Namespace = None,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a pod is on its node, or what heats a node.

    For a pod: the favourite node, the runners-up, and what was barred and why. That is the
    decision as made while its record lasts, and otherwise as it would be now. For a node: its
    reading, where it is heading, its limits, whose air it shares, and why it is on or off.

    The exit code is 3 if no node would take the pod, if the pod's node breaks a limit, or if the
    node is over its redline or could not be switched.

    \b
    Examples:
      kubectl coldaisle explain web-0 -n shop
      kubectl coldaisle explain pod/web-0 --now
      kubectl coldaisle explain node/worker-17
      kubectl coldaisle explain node worker-17 --all -o yaml
    """
    from coldaisle.plugin.explain.run import run
    from coldaisle.plugin.explain.target import parse_target
    from coldaisle_cluster.api.client import current_namespace

    wanted = parse_target(target, namespace or current_namespace(kubeconfig, context))
    found, text = with_cluster(kubeconfig, context, lambda api: run(api, wanted, now, everything))
    show(found, output, text)
    finish(found, has_problem=found.has_problem)
