"""The change whose saving is to be counted."""

from pydantic import AwareDatetime

from coldaisle_models.support.schema import Schema


class VerifyPolicy(Schema):
    """The operator compares the time since a change with the two weeks before it."""

    changed_at: AwareDatetime
    """When the change began, or will. Without Prometheus, give it two weeks ahead, as the operator
    keeps only three days of readings by itself."""
