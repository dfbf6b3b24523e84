"""`kubectl coldaisle map`."""

from typing import Annotated, Literal

import typer

from coldaisle.plugin.cluster import Context, IgnoredNamespace, Kubeconfig, with_cluster
from coldaisle.plugin.output import Output, finish, show, stdout


def map_(
    by: Annotated[
        Literal["inlet", "load", "power"], typer.Option(help="What each node's cell shows.")
    ] = "inlet",
    zone: Annotated[str | None, typer.Option(metavar="NAME", help="Draw only this zone.")] = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Draw again whenever the map changes.")
    ] = False,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    _: IgnoredNamespace = None,
) -> None:
    """Draw each zone's racks, with its hottest inlet and headroom.

    The figures are the latest readings. The exit code is 3 if an inlet is over its redline, or if
    a zone's cooling has failed.

    \b
    Examples:
      kubectl coldaisle map
      kubectl coldaisle map --by power --zone hall-2
      kubectl coldaisle map --watch
      kubectl coldaisle map -o json | jq '.zones[].headroomKelvin'
    """
    from coldaisle.plugin.map.live import follow_maps
    from coldaisle.plugin.map.maps import draw_maps, read_maps

    if watch:
        with_cluster(kubeconfig, context, lambda api: follow_maps(api, zone, by, output))
    found = with_cluster(kubeconfig, context, lambda api: read_maps(api, zone))
    show(found, output, draw_maps(found, by, stdout()))
    finish(found, has_problem=found.has_problem)
