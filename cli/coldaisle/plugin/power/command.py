"""The options of `kubectl coldaisle power`."""

from typing import Annotated

import typer

from coldaisle.app import new_app
from coldaisle.plugin.cluster import Context, Kubeconfig, Namespace, with_cluster
from coldaisle.plugin.output import Output, finish, show

app = new_app()

Nodes = Annotated[list[str] | None, typer.Argument(metavar="[NODE]...", help="The nodes.")]
Every = Annotated[bool, typer.Option("--all", help="Every node that has a NodePower.")]


@app.callback(invoke_without_command=True)
def power(
    invocation: typer.Context,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    _: Namespace = None,
) -> None:
    """Show which nodes are on and why, or start them by hand.

    The exit code is 3 if a node has failed, or is off and cannot be started.

    \b
    Examples:
      kubectl coldaisle power
      kubectl coldaisle power start node-7
      kubectl coldaisle power start --all
    """
    if invocation.invoked_subcommand is None:
        from coldaisle.plugin.power.states import draw_states, read_states

        found = with_cluster(kubeconfig, context, read_states)
        show(found, output, draw_states(found))
        finish(found, has_problem=found.has_problem)


@app.command()
def start(
    nodes: Nodes = None,
    every: Every = False,
    minutes: Annotated[
        int | None,
        typer.Option(min=1, max=527_040, help="Keep them on this long, and not until released."),
    ] = None,
    wait: Annotated[
        bool, typer.Option(help="Wait until they are Ready, or only until their BMCs accept.")
    ] = True,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Start nodes, lift Coldaisle's taints and cordons, and keep the nodes on.

    This needs no operator. It talks to the BMCs itself, with the Secrets in Coldaisle's namespace,
    which it finds unless you name it. The exit code is 3 if a node does not come back.

    \b
    Examples:
      kubectl coldaisle power start node-7 node-8
      kubectl coldaisle power start --all -n coldaisle-system
    """
    _need_nodes_or_all(nodes, every)
    from coldaisle.plugin.power.actions import start_and_tell

    is_done = with_cluster(
        kubeconfig, context, lambda api: start_and_tell(api, nodes, namespace, minutes, waits=wait)
    )
    raise typer.Exit(0 if is_done else 3)


@app.command()
def release(
    nodes: Nodes = None,
    every: Every = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    _: Namespace = None,
) -> None:
    """Let the operator stop nodes that were started by hand.

    \b
    Examples:
      kubectl coldaisle power release node-7
      kubectl coldaisle power release --all
    """
    _need_nodes_or_all(nodes, every)
    from coldaisle.plugin.power.actions import release_and_tell

    with_cluster(kubeconfig, context, lambda api: release_and_tell(api, nodes))


def _need_nodes_or_all(nodes: list[str] | None, every: bool) -> None:
    if bool(nodes) == every:
        raise typer.BadParameter("name some nodes, or give --all")
