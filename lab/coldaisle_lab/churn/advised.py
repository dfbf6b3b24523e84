"""Coldaisle with its supply advice: the operator's decisions, wired to a thermostat."""

from collections.abc import Callable, Mapping, Sequence

from coldaisle_lab.churn.product import Coldaisle
from coldaisle_lab.churn.rivals import Stock
from coldaisle_lab.churn.workload import Job
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.messages import encode, messages
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Flags, Floats


class Advised(Coldaisle):
    """Advises after each round of readings, and so later than the operator would."""

    def __init__(
        self,
        locations: Sequence[Location],
        model: ZoneModel | None,
        policy: ZonePolicy,
        send: Callable[[bytes], None],
    ) -> None:
        super().__init__(locations, model, policy)
        self.advice_state = AdviceState()
        self.is_placing = True
        """Otherwise the extender is down, and the stock scheduler places the pods."""
        self._zone, self._send = locations[0].zone, send
        self._stock = Stock(locations)

    def read(self, readings: Mapping[str, Reading], now: float) -> None:
        super().read(readings, now)
        before, state = self.advice_state, self.store.states()[self._zone]
        self.advice_state = advise(
            state, before, now, is_placing=self.is_placing, has_controller=True
        )
        for message in messages(self._zone, before, self.advice_state, now):
            self._send(encode(message))

    def restart(self) -> None:
        """Forget all but what a CoolingZone's status holds."""
        self.advice_state = AdviceState(self.advice_state.advice, self.advice_state.memory)

    def place(self, job: Job, fits: Flags, requested: Floats, now: float) -> int | None:
        if self.is_placing:
            return super().place(job, fits, requested, now)
        node = self._stock.place(job, fits, requested, now)
        self.start(job, self._nodes[node], now)
        return node
