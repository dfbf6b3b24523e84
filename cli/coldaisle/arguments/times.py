"""Times on the command line."""

import re
from datetime import UTC, datetime, tzinfo

from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)([smhdw])")
_UNIX_SECONDS = re.compile(r"(\d{5,7}|\d{9,10})(\.\d*)?")
"""Eight digits are an ISO 8601 date, and fewer than five may be a year, or lack their unit."""


def parse_time(option: str, text: str, now: float, zone: tzinfo = UTC) -> float:
    """Unix seconds from a while ago, ISO 8601 or Unix seconds. `zone` is for a local time."""
    if text and not _AMOUNT.sub("", text):
        return now - sum(float(n) * _UNIT_SECONDS[unit] for n, unit in _AMOUNT.findall(text))
    if _UNIX_SECONDS.fullmatch(text):
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{option}: {quoted(text)} is neither a while, such as 7d, nor an ISO 8601 time"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
