"""The chart's values. Each means what the comment above it says."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import yaml

from coldaisle_dev.reference.markdown import code, literal, table


def page(values_yaml: str) -> Iterator[str]:
    yield "# Chart values"
    yield "From [`values.yaml`](../../charts/coldaisle/values.yaml). Helm refuses any other value."
    root = yaml.compose(values_yaml)
    assert root
    yield table(("Value", "Default", "Meaning"), _rows("", root, values_yaml.splitlines()))


def _rows(prefix: str, mapping: yaml.Node, lines: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """A mapping that is written on one line is one value."""
    for key, value in mapping.value:
        name, meaning = prefix + key.value, _comment(lines[: key.start_mark.line])
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            if meaning:
                yield code(name), "", meaning
            yield from _rows(f"{name}.", value, lines)
        else:
            yield code(name), literal(yaml.safe_load(yaml.serialize(value))), meaning


def _comment(lines_above: Sequence[str]) -> str:
    """Without its examples, which are indented and do not fit in a table."""
    upward = takewhile(lambda line: line.startswith("#"), map(str.lstrip, reversed(lines_above)))
    texts = (line.removeprefix("# ") for line in reversed(list(upward)))
    return " ".join(text for text in texts if not text.startswith(" "))
