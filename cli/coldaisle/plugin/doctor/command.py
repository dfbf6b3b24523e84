"""`kubectl coldaisle doctor`."""

from typing import Annotated

import typer

from coldaisle.plugin.cluster import Context, Kubeconfig, inherited, with_cluster
from coldaisle.plugin.output import Output, finish, show, stdout


def doctor(
    in_full: Annotated[
        bool, typer.Option("--all", help="Show every name and command, not the first few.")
    ] = False,
    uninstall: Annotated[
        bool,
        typer.Option("--uninstall", help="Only list what would hang after an uninstall, in full."),
    ] = False,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            callback=inherited,
            metavar="NAME",
            help="The release's namespace. Default: wherever the release is found.",
        ),
    ] = None,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Find what keeps Coldaisle from working, and print the fix.

    It changes nothing. In a printed command, "${NAME:?}" is a value that only you know: set that
    variable, or write the value in its place.

    \b
    Examples:
      kubectl coldaisle doctor
      kubectl coldaisle doctor -o json | jq '.checks[] | select(.severity == "error")'
      kubectl coldaisle doctor --uninstall && helm uninstall coldaisle -n coldaisle-system

    \b
    Exit codes:
      0  nothing is wrong
      1  the cluster cannot be reached
      3  there is an error or a warning
      4  there is neither, but a check could not be made
    """
    from coldaisle.plugin.doctor.collect.cluster import take_snapshot
    from coldaisle.plugin.doctor.diagnosis import BEFORE_UNINSTALL, CHECKS, diagnose
    from coldaisle.plugin.doctor.shell import Shell
    from coldaisle.plugin.doctor.text import as_text
    from coldaisle.plugin.namespace import USUAL_NAMESPACE
    from coldaisle_cluster.api.client import current_namespace

    shell = Shell(kubeconfig and kubeconfig.absolute(), context)
    namespaces = [namespace or current_namespace(kubeconfig, context), USUAL_NAMESPACE]
    snapshot = with_cluster(
        kubeconfig,
        context,
        lambda api: take_snapshot(api, shell, namespaces, asks_bmcs=not uninstall),
    )
    diagnosis = diagnose(snapshot, BEFORE_UNINSTALL if uninstall else CHECKS)
    if output:
        show(diagnosis, output, "")
    else:
        # The text has the warnings in their places, and a wrapped command could not be pasted.
        console = stdout()
        text = as_text(diagnosis, console.width, in_full=in_full or uninstall)
        console.print(text, soft_wrap=True)
    finish(diagnosis, has_problem=diagnosis.has_problem)
