"""Text for people to read."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from ipaddress import ip_address

_NAMES_SHOWN = 5
_LOGIN = re.compile(r"://.{0,500}@", re.DOTALL)


def printable(text: str) -> str:
    """Escape what a terminal would obey instead of showing."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def quoted(text: str) -> str:
    """A user's text for a message: short, and with no control characters or URL's password."""
    text = _LOGIN.sub("://…@", text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def first_few(items: Sequence[str], separator: str = ", ", most: int = _NAMES_SHOWN) -> str:
    """As in "a, b and 7 more"."""
    more = len(items) - most
    return separator.join(items[:most]) + (f" and {more:,} more" if more > 0 else "")


def some_of(names: Sequence[str], most: int = _NAMES_SHOWN) -> str:
    """The first few of a user's names, each quoted."""
    return first_few([quoted(name) for name in names], most=most)


def counted(count: float, noun: str, singular: str = "", plural: str = "") -> str:
    """As in "0.5 cores". With a verb, as in "No node has", "1 node has" and "2,000 nodes have"."""
    if singular and not count:
        return f"No {noun} {singular}"
    words = f"{noun} {singular}" if count == 1 else f"{noun}s {plural}"
    return f"{round(count, 3):,.12g} {words}".rstrip()


def utc_minute(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


@lru_cache(maxsize=2**16)
def is_ip(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True
