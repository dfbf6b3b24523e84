"""Holds an uninstall while a unit is in Control, and answers one by releasing every unit."""

from coldaisle_cluster.resources import CoolingUnit
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD, HoldKeeper
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.controller import UnitController


class UninstallHold:
    def __init__(self, operator: Operator, units: UnitController) -> None:
        self._operator, self._units = operator, units
        self._keeper = HoldKeeper(COOLING_HOLD, operator.api, operator.settings.namespace)

    async def keep(self) -> None:
        if not self._operator.is_informed:
            return
        held = self._units.held_units()
        if await self._keeper.step(is_owed=bool(held)):
            for name in (name for name, wants_control in held.items() if wants_control):
                await self._operator.api.patch(
                    CoolingUnit.path(name), {"spec": {"mode": "Observe"}}
                )
