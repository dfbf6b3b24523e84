"""The commands and their options, as `--help` gives them."""

import inspect
from collections.abc import Iterator

import typer
from typer.core import TyperCommand, TyperGroup

from coldaisle.main import app as command_app
from coldaisle.plugin.main import app as plugin_app
from coldaisle_dev.reference.markdown import code, table


def page() -> Iterator[str]:
    yield from ("# Commands", "Each also takes `--help`.")
    for name, app in (("coldaisle", command_app), ("kubectl coldaisle", plugin_app)):
        yield from _sections(typer.Context(typer.main.get_command(app), info_name=name))


def _sections(context: typer.Context) -> Iterator[str]:
    command, path = context.command, context.command_path
    assert isinstance(command, TyperCommand | TyperGroup)
    yield f"{'###' if context.parent else '##'} {path}"
    yield f"```text\n{' '.join((path, *command.collect_usage_pieces(context)))}\n```"
    yield from _paragraphs(command.help)
    records = filter(None, (each.get_help_record(context) for each in command.params))
    rows = ((code(usage), meaning.replace("<", "&lt;")) for usage, meaning in records)
    yield table(("Argument or option", "Meaning"), rows)
    yield from _paragraphs(command.epilog)
    if isinstance(command, TyperGroup):
        for name, each in command.commands.items():
            if not each.hidden:
                yield from _sections(typer.Context(each, context, info_name=name))


def _paragraphs(text: str | None) -> Iterator[str]:
    """Help keeps the lines of a paragraph that starts with a backspace."""
    for paragraph in inspect.cleandoc(text or "").split("\n\n"):
        kept = paragraph.removeprefix("\b\n")
        yield paragraph if kept == paragraph else f"```text\n{kept}\n```"
