"""The base of everything that `-o json` and `-o yaml` print."""

from typing import Any

from coldaisle_models.support.schema import Schema

API_VERSION = "cli.coldaisle.dev/v1alpha1"
"""Within a version, fields are only added."""


class Report(Schema):
    """A command's answer. Its `kind` is the name of its class. An absent field is unknown."""

    warnings: tuple[str, ...] = ()
    """What could not be read, and what that does to the answer."""

    def to_object(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude_none=True)
        return {"apiVersion": API_VERSION, "kind": type(self).__name__, **fields}
