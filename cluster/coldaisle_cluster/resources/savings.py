"""The part of a CoolingZone's status that has the running saving."""

from pydantic import AwareDatetime

from coldaisle_models.support.schema import Schema


class SavingsStatus(Schema):
    """As `coldaisle verify` would report it. A negative saving is a loss."""

    changed_at: AwareDatetime
    """The spec.verify.changedAt that this is about."""
    counted_until: AwareDatetime
    """It is counted hourly, for a year."""
    verdict: str
    """saved, used-more, unclear or too-little-data."""
    scope: str | None = None
    """What is covered: facility (servers and cooling), servers or cooling."""
    saved_kwh: float | None = None
    """Since the change, for the same work and weather."""
    low_kwh: float | None = None
    """The lower end of its 95% range."""
    high_kwh: float | None = None
    """The upper end."""
    baseline_kwh: float | None = None
    """What would have been used without the change."""
    caveats: tuple[str, ...] = ()
    """What to bear in mind, or why there is no figure."""
