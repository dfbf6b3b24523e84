"""`kubectl coldaisle topology`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from coldaisle.app import new_app
from coldaisle.arguments.options import Columns
from coldaisle.plugin.cluster import Context, IgnoredNamespace, Kubeconfig, with_cluster
from coldaisle.plugin.output import Output, serialized

app = new_app()


@app.callback()
def _options(
    kubeconfig: Kubeconfig = None, context: Context = None, _: IgnoredNamespace = None
) -> None:
    """Export the nodes' rack annotations and NodePowers, or set them from a file.

    \b
    Examples:
      kubectl coldaisle topology export > topology.csv
      kubectl coldaisle topology import topology.csv --dry-run
    """


@app.command()
def export(
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    _: IgnoredNamespace = None,
) -> None:
    """Print every node and sensor as a topology file.

    \b
    Examples:
      kubectl coldaisle topology export > topology.csv
      kubectl coldaisle topology export -o json
    """
    from coldaisle.plugin.topology.exporting import export_topology
    from coldaisle_models.files.topology import topology_csv

    found, settings = with_cluster(kubeconfig, context, export_topology)
    text = serialized(found, output) if output else topology_csv(found.nodes, settings)
    sys.stdout.buffer.write(text.encode())


@app.command("import")
def import_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A topology file, or NetBox's device export.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the changes and make none.")
    ] = False,
    zone_from: Annotated[
        Literal["site", "location"] | None,
        typer.Option(help="Name zones after this column of NetBox's."),
    ] = None,
    from_top: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RACK[=UNITS]",
            help="A rack that NetBox numbers from the top, of 42 units by default. It may contain "
            "*, and can be repeated.",
        ),
    ] = None,
    power_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Make NodePowers with this Redfish, ipmi:// or metal3:// URL, where the column "
            "power_url has none. {node} is the node, and {bmc} its column bmc or OOB IP.",
        ),
    ] = None,
    secret_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Their Secret, where the column secret_name has none."),
    ] = None,
    column: Columns = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    _: IgnoredNamespace = None,
) -> None:
    """Annotate the nodes that a file lists, make their NodePowers, and print each change.

    In a topology file an empty cell removes its annotation or NodePower, and a missing column
    leaves it alone. NetBox's export only sets what it knows. Its Position is Coldaisle's slot.

    \b
    Examples:
      kubectl coldaisle topology import topology.csv --dry-run
      kubectl coldaisle topology import netbox_devices.csv --zone-from location
      kubectl coldaisle topology import topology.csv --secret-name bmc --power-url 'ipmi://{bmc}'
    """
    from coldaisle.plugin.topology.importing import import_topology
    from coldaisle.plugin.topology.powers import Templates

    templates = Templates(power_url, secret_name)
    with_cluster(
        kubeconfig,
        context,
        lambda api: import_topology(
            api, file, zone_from, dry_run, from_top or (), column, templates
        ),
    )
