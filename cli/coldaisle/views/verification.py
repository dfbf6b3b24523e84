"""A verification in plain words, the answer first. The page uses the same sentences."""

from collections.abc import Iterator

from coldaisle_models.support.text import printable, quoted, utc_minute
from coldaisle_models.verification.findings import Period, Verification, ZoneSaving

SCOPES = {"facility": "servers and cooling", "servers": "the servers", "cooling": "the cooling"}
_CONDITIONS = {
    "busy_cores": "busy cores",
    "busy_gpus": "busy GPUs",
    "outdoor_celsius": "°C outdoors",
}


def in_words(verification: Verification) -> str:
    return "\n\n".join("\n".join(_zone(verification, zone)) for zone in verification.zones)


def headline(zone: ZoneSaving) -> str:
    """Only a change that the meters show clearly gets its figure here."""
    if zone.saved_kwh is None:
        return "Nothing can be said yet."
    if zone.verdict == "unclear":
        return "The meters show no clear change."
    kwh = amount(abs(zone.saved_kwh))
    if zone.verdict == "saved":
        return f"{kwh} kWh saved since the change."
    return f"{kwh} kWh more was used since the change."


def amount(value: float) -> str:
    return f"{value:z,.{0 if abs(value) >= 100 else 1}f}"


def _zone(verification: Verification, zone: ZoneSaving) -> Iterator[str]:
    yield f"Zone {quoted(zone.zone)}: {headline(zone)}"
    for heading, lines in (
        (f"Saved since {utc_minute(verification.changed_at)}", _saving(verification, zone)),
        ("Compared", _compared(zone)),
        ("Bear in mind", (each.message for each in zone.caveats)),
    ):
        if body := [f"  {line}" for line in lines]:
            yield from ("", heading, *body)


def _saving(verification: Verification, zone: ZoneSaving) -> Iterator[str]:
    if not (zone.scope and zone.saved_kwh_range and zone.saved_cost_range and zone.baseline_kwh):
        return
    assert zone.saved_kwh is not None
    assert zone.saved_cost is not None
    low, high = zone.saved_kwh_range
    yield f"Energy: {amount(zone.saved_kwh)} kWh (95% range {amount(low)} to {amount(high)})"
    yield (
        f"Share: {zone.saved_share:z.1%} ({low / zone.baseline_kwh:z.1%} to "
        f"{high / zone.baseline_kwh:z.1%}) of the {amount(zone.baseline_kwh)} kWh that "
        f"{SCOPES[zone.scope]} would have used"
    )
    low, high = zone.saved_cost_range
    price = f"{verification.price_per_kwh:g} per kWh"
    yield (
        f"Money: {amount(zone.saved_cost)} {printable(verification.currency)} ({amount(low)} to "
        f"{amount(high)}), at "
        + (
            f"an assumed {price}. Give yours with --price."
            if verification.is_price_assumed
            else price
        )
    )
    if zone.saved_server_kwh is not None and zone.saved_cooling_kwh is not None:
        servers, cooling = amount(zone.saved_server_kwh), amount(zone.saved_cooling_kwh)
        yield f"Parts: {servers} kWh in servers, and {cooling} kWh in cooling"


def _compared(zone: ZoneSaving) -> Iterator[str]:
    if zone.before and zone.after:
        yield f"Before: {_period(zone.before)}"
        yield f"After: {_period(zone.after)}"
        yield (
            f"The baseline is {zone.baseline_error_share:.1%} off in a typical hour. "
            f"Meters show {zone.metered_share:.0%} of the servers' energy."
        )


def _period(period: Period) -> str:
    conditions = [
        f"{amount(value)} {unit}"
        for name, unit in _CONDITIONS.items()
        if (value := getattr(period, name)) is not None
    ]
    means = ", ".join([f"{amount(period.mean_watts / 1000)} kW", *conditions])
    return f"{period.hours:,.0f} hours from {utc_minute(period.start)}, averaging {means}"
