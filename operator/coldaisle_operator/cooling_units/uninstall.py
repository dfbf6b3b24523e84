"""Holds an uninstall while a unit is in Control, and answers one by releasing every unit."""

from coldaisle_cluster.cooling_units.uninstall import hold_uninstall, release_uninstall
from coldaisle_cluster.resources import CoolingUnit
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
            if await hold_uninstall(api, namespace):
                for name in (name for name, wants_control in held.items() if wants_control):
                    await api.patch(CoolingUnit.path(name), {"spec": {"mode": "Observe"}})
        elif self._may_hold:
            await release_uninstall(api, namespace)
            self._may_hold = False
