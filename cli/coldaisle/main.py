"""The `coldaisle` command. Subcommands import their libraries late, to keep help quick."""

from importlib.metadata import version
from typing import Annotated

import typer

from coldaisle.app import new_app, run
from coldaisle.commands.assess import assess
from coldaisle.commands.demo import demo
from coldaisle.commands.export import export
from coldaisle.commands.extender import extender
from coldaisle.commands.operator import operator
from coldaisle.commands.place import place
from coldaisle.commands.predict import predict
from coldaisle.commands.train import train
from coldaisle.commands.verify import verify

app = new_app()
for command in (demo, assess, verify, export, train, predict, place, extender, operator):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("coldaisle"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A thermal- and energy-aware scheduler for Kubernetes."""


def main() -> None:
    run(app, "coldaisle")
