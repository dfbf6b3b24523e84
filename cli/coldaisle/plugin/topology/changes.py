"""The writes that an import makes, and how each is shown."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from coldaisle.plugin.topology.powers import COLUMNS, as_cells
from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.resources import NodePower, NodePowerSpec
from coldaisle_models.support.groups import batched
from coldaisle_models.support.text import printable, quoted

_AT_ONCE = 16


class Change(NamedTuple):
    verb: Literal["create", "patch", "delete"]
    path: str
    body: Json
    shown: str


def annotation_change(
    path: str, name: str, written: Mapping[str, str], changed: Mapping[str, str | None]
) -> Change:
    def shown(value: str | None) -> str:
        return "none" if value is None else quoted(value)

    parts = (
        f"{key.partition('/')[2]} {shown(written.get(key))} -> {shown(value)}"
        for key, value in changed.items()
    )
    body = {"metadata": {"annotations": changed}}
    return Change("patch", path, body, f"{name}: {', '.join(parts)}")


def power_change(name: str, before: NodePowerSpec | None, after: NodePowerSpec | None) -> Change:
    path, title = NodePower.path(name), f"{name}: NodePower"
    if after is None:
        return Change("delete", path, {}, f"{title} deleted")
    old, new = as_cells(before) if before else {}, as_cells(after)
    # In full, as the end of an address matters. None has room for a password.
    parts = ", ".join(
        printable(f"{key} {old.get(key) or 'none'} -> {new[key] or 'none'}")
        for key in COLUMNS
        if old.get(key) != new[key]
    )
    if before is None:
        item = NodePower.model_validate({"metadata": {"name": name}, "spec": after}).to_object()
        return Change("create", NodePower.path(), item, f"{title} created, {parts}")
    # Its nulls remove the driver that it had.
    body = {"spec": after.model_dump(mode="json")}
    return Change("patch", path, body, f"{title} changed, {parts}")


async def make_all(api: Api, changes: Sequence[Change], *, is_trial: bool, is_shown: bool) -> None:
    """A few at a time. A failure ends it, once all that succeeded are shown."""
    query = {"dryRun": "All"} if is_trial else {}

    async def make(change: Change) -> None:
        if change.verb == "delete":
            await api.delete(change.path, **query)
        else:
            write = api.create if change.verb == "create" else api.patch
            await write(change.path, change.body, **query)

    for batch in batched(list(changes), _AT_ONCE):
        errors = await asyncio.gather(*map(make, batch), return_exceptions=True)
        for change, error in zip(batch, errors, strict=True):
            if is_shown and not error:
                print(change.shown)
        if error := next(filter(None, errors), None):
            raise error
