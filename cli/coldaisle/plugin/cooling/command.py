"""The command's options. Nothing heavy is imported until it runs."""

from typing import Annotated

import typer

from coldaisle.plugin.cluster import Context, Kubeconfig, inherited, with_cluster


def restore_cooling(
    units: Annotated[list[str] | None, typer.Argument(help="CoolingUnits.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every CoolingUnit.")] = False,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            callback=inherited,
            metavar="NAME",
            help="Where the units' Secrets are. Default: wherever Coldaisle is found.",
        ),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Put cooling units in Observe, and back at the set points at which they were found.

    If no operator has done that within seconds, this talks to the units itself. The exit code is 3
    if a unit could not be restored.

    \b
    Examples:
      kubectl coldaisle restore-cooling crah-1
      kubectl coldaisle restore-cooling --all
    """
    if bool(units) == every:
        raise typer.BadParameter("name some units, or give --all")
    from coldaisle.plugin.cooling.restore import restore_units

    is_done = with_cluster(kubeconfig, context, lambda api: restore_units(api, units, namespace))
    raise typer.Exit(0 if is_done else 3)
