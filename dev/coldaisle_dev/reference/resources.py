"""The resources' fields, from their pydantic models."""

from collections.abc import Iterator

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.resources import RESOURCES
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_dev.reference.markdown import code, literal, table

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def page() -> Iterator[str]:
    yield "# Resources"
    yield (
        f"All are cluster-scoped, in `{GROUP}/{VERSION}`, and have a status subresource. "
        "`kubectl explain` gives the same."
    )
    for resource in RESOURCES:
        schema = resource.model_json_schema()
        yield from (f"## {resource.__name__}", schema["description"])
        for part in ("spec", "status"):
            if field := schema["properties"].get(part):
                fields = _Fields(schema["$defs"])
                rows = list(fields.rows_under("", fields.resolved(field)))
                yield f"### {resource.__name__} {part}"
                if part == "spec":
                    yield table(("Field", "Type", "Default", "Meaning"), rows)
                else:
                    yield table(("Field", "Type", "Meaning"), ((*r[:2], r[3]) for r in rows))


class _Fields:
    def __init__(self, definitions: Json) -> None:
        self._definitions = definitions
        self._first_path: dict[str, str] = {}
        """By a model's title, so that one which is used twice is listed once."""

    def resolved(self, schema: Json) -> Json:
        """Without its reference, and without the choice of null."""
        if "anyOf" in schema:
            (option,) = (each for each in schema["anyOf"] if each.get("type") != "null")
            schema = option | {key: value for key, value in schema.items() if key != "anyOf"}
        if "$ref" in schema:
            definition = self._definitions[schema["$ref"].rpartition("/")[2]]
            schema = definition | schema | {"title": definition["title"]}
        return schema

    def rows_under(self, prefix: str, model: Json) -> Iterator[tuple[str, str, str, str]]:
        for name, unresolved in model.get("properties", {}).items():
            field = self.resolved(unresolved)
            inner, path = self._innermost(field, prefix + name)
            meaning, default = field.get("description", ""), field.get("default")
            is_model = "properties" in inner
            first_path = self._first_path.setdefault(inner["title"], path) if is_model else path
            if first_path != path:
                meaning += f" Its fields are those of {code(first_path)}."
            shown = "" if is_model or default is None else literal(default)
            yield code(prefix + name), self._type(field), shown, meaning
            if first_path == path:
                yield from self.rows_under(f"{path}.", inner)

    def _innermost(self, field: Json, path: str) -> tuple[Json, str]:
        for key, step in (("items", "[]"), ("additionalProperties", ".*")):
            if key in field:
                return self._innermost(self.resolved(field[key]), path + step)
        return field, path

    def _type(self, field: Json) -> str:
        if "enum" in field:
            return ", ".join(code(each) for each in field["enum"] if isinstance(each, str))
        for key, container in (("items", "list"), ("additionalProperties", "map")):
            if key in field:
                return f"{container} of {self._type(self.resolved(field[key]))}"
        name = "time" if field.get("format") == "date-time" else field.get("type", "any")
        bounds = (f"{sign} {field[key]:g}" for key, sign in _BOUNDS.items() if key in field)
        return ", ".join((name, *bounds))
