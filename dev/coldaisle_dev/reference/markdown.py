"""The Markdown that the pages share."""

import json
from collections.abc import Iterable, Sequence

_PIPE = r"\|"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [_row(row) for row in rows]
    return "\n".join((_row(header), "|---" * len(header) + "|", *lines)) if lines else ""


def code(text: str) -> str:
    return f"`{text}`"


def literal(value: object) -> str:
    """As JSON, which is also YAML."""
    return code(json.dumps(value, ensure_ascii=False))


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(' '.join(cell.split()).replace('|', _PIPE) for cell in cells)} |"
