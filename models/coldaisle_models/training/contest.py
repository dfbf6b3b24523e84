"""The rules that every contest between methods shares."""

from collections.abc import Collection

from coldaisle_models.hall.history import History
from coldaisle_models.support.errors import InputError

_EARLIER_SHARE = 0.7


def split_steps(history: History) -> tuple[slice, slice]:
    """The earlier steps, which candidates learn from, and the later ones, which judge them."""
    cut = round(_EARLIER_SHARE * len(history.times))
    return slice(0, cut), slice(cut, None)


def check_method(model: str, method: str | None, methods: Collection[str]) -> None:
    """None is fine: it leaves the choice to the contest."""
    if method is not None and method not in methods:
        raise InputError(f"there is no {model} method {method!r}: choose from {', '.join(methods)}")
