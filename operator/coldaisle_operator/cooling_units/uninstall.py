"""Holds an uninstall while a unit is in Control, and answers one by releasing every unit."""

from coldaisle_cluster.resources import CoolingUnit
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.controller import UnitController


class UninstallHold:
    def __init__(self, operator: Operator, units: UnitController) -> None:
        self._operator, self._units = operator, units
        self._may_hold = True
        """An earlier operator may have left the hold."""

    async def keep(self) -> None:
        api, namespace = self._operator.api, self._operator.settings.namespace
        if not self._operator.is_informed:
            return
        if held := self._units.held_units():
            self._may_hold = True
            if await COOLING_HOLD.keep(api, namespace):
                for name in (name for name, wants_control in held.items() if wants_control):
                    await api.patch(CoolingUnit.path(name), {"spec": {"mode": "Observe"}})
        elif self._may_hold:
            await COOLING_HOLD.release(api, namespace)
            self._may_hold = False
