"""Data goes to standard output, and everything else here."""

import logging
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from coldaisle_models.support.text import printable, some_of


class _TextConsole(Console):
    """A console that escapes control characters, so that no name can command the terminal."""

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str("\n".join(map(printable, text.split("\n"))), **options)


# Without markup, a name such as "[red]" from a user's file stays text.
stderr = _TextConsole(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def warn(problem: str) -> None:
    stderr.print(f"warning: {printable(problem)}")


def warn_about(problem: str, names: Sequence[str]) -> None:
    """Warn of a problem with a few of the names that have it, if any has."""
    if names:
        warn(f"{problem}: {some_of(names)}")


def log_to_stderr() -> None:
    """Set up logging for the commands that run as services."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
