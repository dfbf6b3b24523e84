"""The operator's training and advice, in virtual time, as a site's `Control`."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from coldaisle_lab.facility.site import STEP_SECONDS, Measured, as_history
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.incident import without_incidents
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.training.inlet.train import PHYSICAL
from coldaisle_models.training.power.methods import LINEAR
from coldaisle_models.training.zone import train_zone

_HISTORY_STEPS = round(72 * 3600 / STEP_SECONDS)
_TRAINING_SECONDS = 12 * 3600
"""The operator trains twice as often, and holds contests, which would only take longer here."""


class Learner:
    """It starts without a model, and keeps as much history as the operator does."""

    def __init__(
        self, locations: Sequence[Location], policy: ZonePolicy, unmeasured: Sequence[str] = ()
    ) -> None:
        assert policy.fixed_supply_celsius
        self.advice_state = AdviceState()
        self.bundle: Bundle | None = None
        self.set_points: list[float] = []
        self._fixed_celsius, self._unmeasured = policy.fixed_supply_celsius, unmeasured
        # The advice must outlast the site's long step.
        advice = policy.advice.model_copy(update={"valid_seconds": 2 * STEP_SECONDS})
        self._policy = policy.model_copy(update={"advice": advice})
        self._physics = ZonePhysics(locations, None)
        self._rows: deque[tuple[float, Measured]] = deque(maxlen=_HISTORY_STEPS)

    def __call__(self, now: float, measured: Measured) -> float:
        measured = {
            field: each for field, each in measured.items() if field not in self._unmeasured
        }
        self._rows.append((now, measured))
        if now % _TRAINING_SECONDS == 0:
            with suppress(TooLittleDataError):
                self._train()
        nodes = [
            NodeSnapshot(Reading(now, **dict(zip(measured, values, strict=True))))
            for values in zip(*(each.tolist() for each in measured.values()), strict=True)
        ]
        state = estimate(self._physics, self._policy, nodes, now)
        self.advice_state = advise(
            state, self.advice_state, now, is_placing=False, has_controller=True
        )
        advice = self.advice_state.advice
        self.set_points.append(advice.supply_celsius if advice else self._fixed_celsius)
        return self.set_points[-1]

    def _train(self) -> None:
        history = as_history(self._physics.locations, self._rows)
        history = without_incidents(history, self.advice_state.memory.incidents)
        trained = train_zone(history, PHYSICAL, LINEAR, current=self.bundle)
        self.bundle = Bundle.from_archive(trained.to_archive())
        self._physics = ZonePhysics(history.locations, ZoneModel(self.bundle))
