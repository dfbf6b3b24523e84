"""Turns a query into one that says when its values were sampled.

Prometheus repeats a series' newest sample for minutes, stamped with the time of the query, and
`timestamp()` tells the truth only directly around a selector. So the rewritten query takes it
there, and carries it through every step of the original that changes labels.
"""

import re
from functools import lru_cache

import promql_parser as promql

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|#[^\n]*""")
_PLACEHOLDER = re.compile(r'"?__string_(\d+)__"?')
_RELABELLING = ("label_replace", "label_join")
_SELECTING = ("topk", "bottomk", "limitk", "limit_ratio")


@lru_cache(maxsize=256)
def sample_time_query(query: str) -> str | None:
    """The query for the times.

    None if the query reads no series. Raises ValueError if it is not PromQL.
    """
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        strings.append(match[0])
        return "" if match[0].startswith("#") else f'"__string_{len(strings) - 1}__"'

    # The parser prints strings without their escapes, so it never gets to see them.
    times = _times(promql.parse(_STRING_OR_COMMENT.sub(set_aside, query)))
    return times and _PLACEHOLDER.sub(lambda match: strings[int(match[1])], times)


def _times(expression: promql.Expr) -> str | None:
    match expression:
        case promql.VectorSelector():
            return f"timestamp({expression})"
        case promql.MatrixSelector():
            return _times(expression.vector_selector)
        case promql.ParenExpr() | promql.UnaryExpr() | promql.SubqueryExpr():
            return _times(expression.expr)
        case promql.Call():
            return _call_times(expression)
        case promql.AggregateExpr():
            return _aggregate_times(expression)
        case promql.BinaryExpr():
            return _binary_times(expression)
    return None


def _call_times(call: promql.Call) -> str | None:
    if call.func.return_type == promql.ValueType.Scalar:
        return None
    times = next(filter(None, map(_times, call.args)), None)
    if times and call.func.name in _RELABELLING:
        return f"{call.func.name}({times}, {', '.join(map(str, call.args[1:]))})"
    return times


def _aggregate_times(aggregate: promql.AggregateExpr) -> str | None:
    """A result is as old as the oldest sample in it."""
    times = _times(aggregate.expr)
    if times is None or str(aggregate.op) in _SELECTING:
        return times
    if aggregate.modifier is None:
        return f"min({times})"
    keyword = "by" if aggregate.modifier.type == promql.AggModifierType.By else "without"
    return f"min {keyword} ({', '.join(aggregate.modifier.labels)}) ({times})"


def _binary_times(binary: promql.BinaryExpr) -> str | None:
    """A join is as old as the side whose labels it keeps."""
    left, right = _times(binary.lhs), _times(binary.rhs)
    if not (left and right):
        return left or right
    operator, modifier = str(binary.op), binary.modifier
    matching = _matching(modifier) if modifier else ""
    if operator == "or":
        return f"({left}) or {matching} ({right})"
    if operator in ("and", "unless"):
        return f"({left}) {operator} {matching} ({binary.rhs})"
    if modifier and modifier.card == promql.VectorMatchCardinality.OneToMany:
        return f"(0 * ({binary.lhs})) + {matching} ({right})"
    return f"({left}) + {matching} (0 * ({binary.rhs}))"


def _matching(modifier: promql.BinModifier) -> str:
    if modifier.matching is None:
        return ""
    keyword = "on" if modifier.matching.type == promql.LabelModifierType.Include else "ignoring"
    clause = f"{keyword} ({', '.join(modifier.matching.labels)})"
    if modifier.group_labels is None:
        return clause
    side = "left" if modifier.card == promql.VectorMatchCardinality.ManyToOne else "right"
    return f"{clause} group_{side} ({', '.join(modifier.group_labels)})"
