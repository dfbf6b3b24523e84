"""Puts a zone's spec into the chart's values schema, the rest of which is written by hand.

Run as `python -m coldaisle_dev.values_schema FILE`.
"""

import json
import sys
from pathlib import Path

from pydantic.json_schema import models_json_schema

from coldaisle_cluster.api.client import Json
from coldaisle_models.policy.zone import ZonePolicy


def with_zone_definitions(schema: Json) -> Json:
    """The models' definitions are those whose names start with a capital."""
    _, models = models_json_schema(
        [(ZonePolicy, "validation")], ref_template="#/definitions/{model}"
    )
    # The API server would drop a mistyped field, and the default would hold in its place.
    strict = {
        name: each | {"additionalProperties": False} for name, each in models["$defs"].items()
    }
    by_hand = {name: each for name, each in schema["definitions"].items() if name[0].islower()}
    return schema | {"definitions": by_hand | strict}


if __name__ == "__main__":
    file = Path(sys.argv[1])
    updated = with_zone_definitions(json.loads(file.read_bytes()))
    file.write_text(json.dumps(updated, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
