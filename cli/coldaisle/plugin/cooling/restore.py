"""Restores units by the operator's own steps, with or without an operator."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

import typer

from coldaisle.plugin.namespace import release_namespace
from coldaisle_cluster.api.client import Api, unless_absent
from coldaisle_cluster.resources import CoolingUnit
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import printable
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.link import Link
from coldaisle_operator.cooling_units.metrics import UnitMetrics
from coldaisle_operator.settings import Settings

_OPERATOR_SECONDS = 3
_OWN_SECONDS = 15


async def restore_units(api: Api, names: Collection[str] | None, namespace: str | None) -> bool:
    """Whether every unit is as it was found. Without `names`, that is all of them."""
    units = await _listed(api, names)
    if unknown := sorted(set(names or ()) - {unit.metadata.name for unit in units}):
        raise InputError(printable(f"there is no CoolingUnit {unknown[0]}"))
    for unit in units:
        if unit.spec.mode == "Control":
            await api.patch(CoolingUnit.path(unit.metadata.name), {"spec": {"mode": "Observe"}})
    for _ in range(_OPERATOR_SECONDS):
        if not any(unit.is_held for unit in await _listed(api, names)):
            break
        await asyncio.sleep(1)

    operator = Operator(api, Settings(namespace=namespace or await release_namespace(api)))
    metrics = UnitMetrics(operator.metrics)
    links = [Link(operator, metrics, unit) for unit in await _listed(api, names) if unit.is_held]
    with suppress(TimeoutError):
        async with asyncio.timeout(_OWN_SECONDS):
            await asyncio.gather(*(link.restore() for link in links))
    problems = {}
    for link in links:
        link.close()
        if link.unit.memory.owes_restore:
            problems[link.name] = link.explanation
    if not units:
        typer.echo("There is no CoolingUnit.")
    for name in (unit.metadata.name for unit in units):
        outcome = f"is NOT restored. {problems[name]}" if name in problems else "is released."
        typer.echo(printable(f"{name} {outcome}"))
    if not (names or problems):
        await COOLING_HOLD.release(api, operator.settings.namespace)
    return not problems


async def _listed(api: Api, names: Collection[str] | None) -> list[CoolingUnit]:
    items = await unless_absent(api.items(CoolingUnit.path())) or ()
    chosen = (item for item in items if not names or item["metadata"]["name"] in names)
    return list(map(CoolingUnit.model_validate, chosen))
