"""What the command and the kubectl plugin share: their manner, and how they fail."""

import io
import sys

import typer

from coldaisle.console import stderr
from coldaisle_models.support.errors import InputError


def new_app() -> typer.Typer:
    return typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run(app: typer.Typer, name: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Files are UTF-8 too, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name=name)
    except InputError as error:
        stderr.print(f"error: {error}")
        sys.exit(1)
