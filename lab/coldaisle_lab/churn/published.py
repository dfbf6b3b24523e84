"""The spatially aware scheduler (SpAWM) as its paper describes it, for comparison.

One network maps the utilisation of all nodes to Q. It is first fitted to the reward, then trained
by temporal differences on experience that the paper's inlet network simulates. A pod goes to the
node where adding its request to the measured utilisation gives the highest Q.

The paper gives no learning rate, discount or ε, nor the size of this network, which here is that
of its inlet network. Its updates while running are left out, and so is exploring then.
"""

import numpy as np
from sklearn.neural_network import MLPRegressor

from coldaisle_lab.churn.rivals import Rule
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.physics.zone import ZonePhysics, watts_at
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.policy.episodes import STEPS, draw_episodes

_HIDDEN_UNITS = 20
_ROUNDS = 8
_EPISODES = 8
_EPOCHS = 25
_EPSILON = 0.1
_DISCOUNT = 0.9
_POLICY = ZonePolicy()


class Published(Rule):
    def __init__(self, model: ZoneModel, seed: int = 0) -> None:
        """`model` has the paper's network as its inlet model."""
        super().__init__(model.manifest.locations, seed)
        self._response = ZonePhysics(model.manifest.locations, model)
        self._curves = self._response.power_curves({})
        self._network = MLPRegressor(
            hidden_layer_sizes=(_HIDDEN_UNITS,),
            activation="logistic",
            learning_rate_init=0.01,
            random_state=seed,
        )
        self._learn()

    def merit(self, share: Floats, requested: Floats) -> Floats:
        return self._q(self.measured("cpu_utilization") + np.diag(share))

    def _q(self, utilization: Floats) -> Floats:
        rows = utilization.reshape(-1, utilization.shape[-1])
        return self._network.predict(rows).reshape(utilization.shape[:-1])

    def _reward(self, utilization: Floats) -> Floats:
        """The redline minus the hottest inlet, less a constant that no choice depends on."""
        watts = watts_at(self._curves, utilization.reshape(-1, len(self._curves)))
        return -self._response.rise_kelvin(watts).max(axis=1).reshape(utilization.shape[:-1])

    def _learn(self) -> None:
        anywhere = self._random.random((STEPS * _EPISODES, len(self._curves)))
        anywhere *= self._random.random((len(anywhere), 1))
        self._fit(anywhere, self._reward(anywhere))
        for _ in range(_ROUNDS):
            states = self._play()
            future = _DISCOUNT * self._q(states[1:])
            self._fit(states[:-1], (1 - _DISCOUNT) * self._reward(states[:-1]) + future)

    def _fit(self, utilization: Floats, q: Floats) -> None:
        for _ in range(_EPOCHS):
            self._network.partial_fit(utilization.reshape(q.size, -1), q.ravel())

    def _play(self) -> Floats:
        """The utilisation after each ε-greedy placement, [placement, episode, node]."""
        count = len(self._curves)
        episodes, each = draw_episodes(count, _EPISODES, self._random), np.arange(_EPISODES)
        utilization, states = np.zeros((_EPISODES, count)), []
        leaving = np.zeros((STEPS + 1, _EPISODES, count))
        for step in range(STEPS):
            utilization = utilization - leaving[step]
            for size, leaves_at in zip(
                episodes.size[step].T, episodes.leaves_at[step].T, strict=True
            ):
                after = utilization[:, None] + size[:, None, None] * np.eye(count)
                explores = self._random.random((_EPISODES, 1)) < _EPSILON
                merit = np.where(explores, self._random.random(utilization.shape), self._q(after))
                merit[utilization + size[:, None] > _POLICY.utilization_ceiling] = -np.inf
                nodes = merit.argmax(axis=1)
                utilization = after[each, nodes]
                leaving[np.minimum(leaves_at, STEPS), each, nodes] += size
                states.append(utilization)
        return np.array(states)
