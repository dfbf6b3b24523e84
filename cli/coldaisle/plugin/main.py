"""The plugin's entry point."""

import gc
import re
import sys

from coldaisle.app import new_app, run
from coldaisle.plugin.cluster import Context, Kubeconfig, Namespace
from coldaisle.plugin.cooling.command import restore_cooling
from coldaisle.plugin.doctor.command import doctor
from coldaisle.plugin.explain.command import explain
from coldaisle.plugin.map.command import map_
from coldaisle.plugin.output import Output
from coldaisle.plugin.power import command as power
from coldaisle.plugin.topology import command as topology

_YOUNG_OBJECTS = 1_000_000
"""More than a page of pods holds, so that pages come and go without a search for cycles."""

app = new_app()
app.command("map")(map_)
app.command()(explain)
app.command()(doctor)
app.add_typer(power.app, name="power", no_args_is_help=False)
app.command()(restore_cooling)
app.add_typer(topology.app, name="topology")


@app.callback()
def _options(
    namespace: Namespace = None,
    output: Output = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """See what Coldaisle sees, and tell it where your nodes stand.

    \b
    Examples:
      kubectl coldaisle map --watch
      kubectl coldaisle explain web-0 -n shop
      kubectl coldaisle doctor

    \b
    Exit codes:
      0  all is well
      1  an error
      2  a mistake on the command line
      3  the answer shows a problem
      4  the answer is partial, as something could not be read
    """


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    # kubectl reads -o=json as -o json. Typer would keep the equals sign.
    sys.argv[1:] = [re.sub(r"^(-[no])=(?=.)", r"\1", argument) for argument in sys.argv[1:]]
    run(app, "kubectl coldaisle")
