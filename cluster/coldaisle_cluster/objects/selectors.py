"""Label and node selectors, as hashable values."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from coldaisle_cluster.api.client import Json

Labels = Mapping[str, str]
Label = tuple[str, str]
"""A key and its value."""


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str]

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            over = int(value or "") - int(min(self.values))
        except ValueError:
            return False
        return {"Gt": over > 0, "Lt": over < 0}.get(self.operator, False)


Selector = tuple[Requirement, ...] | None
"""An empty selector matches everything, and an absent one nothing."""


def requirements(expressions: Iterable[Json] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(each["key"], each["operator"], frozenset(each.get("values") or ()))
        for each in expressions or ()
    )


def equal_to(labels: Labels | None) -> tuple[Requirement, ...]:
    return tuple(Requirement(key, "In", frozenset([each])) for key, each in (labels or {}).items())


def label_selector(item: Json | None) -> Selector:
    if item is None:
        return None
    return equal_to(item.get("matchLabels")) + requirements(item.get("matchExpressions"))


def selects(selector: Selector, labels: Labels) -> bool:
    return selector is not None and all(each.matches(labels) for each in selector)


class NodeTerm(NamedTuple):
    labels: tuple[Requirement, ...]
    fields: tuple[Requirement, ...] = ()

    @classmethod
    def of(cls, item: Json) -> "NodeTerm":
        return cls(
            requirements(item.get("matchExpressions")), requirements(item.get("matchFields"))
        )

    def matches(self, name: str, labels: Labels) -> bool:
        return (
            any(self)
            and selects(self.labels, labels)
            and selects(self.fields, {"metadata.name": name})
        )


NodeSelector = tuple[NodeTerm, ...]
"""A node must match one of the terms."""


def all_select(selectors: Iterable[NodeSelector], name: str, labels: Labels) -> bool:
    return all(any(term.matches(name, labels) for term in selector) for selector in selectors)


def node_selectors(required: Json | None) -> tuple[NodeSelector, ...]:
    """One selector, or none where nothing is required."""
    return (tuple(map(NodeTerm.of, required["nodeSelectorTerms"])),) if required else ()


def node_selectors_by_label(labels: Labels | None) -> tuple[NodeSelector, ...]:
    return ((NodeTerm(equal_to(labels)),),) if labels else ()
