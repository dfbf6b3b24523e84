"""Where it is worth preempting pods, as the limits would then let the new one in.

A pod preempts only on nodes that would keep the limits once the victims have left. If there is
none, it takes the least bad, or in a strict zone waits until a preemption would help. A nominated
node that would break a limit is used only if no other is better.
"""

from collections.abc import Mapping
from itertools import compress

import numpy as np

from coldaisle_models.placement.decide import allowed, least, least_harmful
from coldaisle_models.placement.judge import Limit, harms, judge
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.hysteresis import released


def worth_preempting(fleet: Fleet, demand: Demand, victims: Mapping[str, Demand]) -> list[str]:
    """Only one node's victims will go, so each node is judged with all others as they are."""
    broken, harm = np.zeros(len(victims), np.intp), np.zeros((len(Limit), len(victims)))
    strict = np.zeros(len(victims), bool)
    for number, (node, leaving) in enumerate(victims.items()):
        if node in fleet.numbers:
            zone, index = fleet.locate(node)
            after = released(zone.with_pod(index, -leaving))
            broken[number] = judge(after, demand).broken[index]
            harm[:, number] = harms(after, demand)[:, index] if broken[number] else 0.0
            strict[number] = zone.policy.strict
    passes = least(allowed(broken, strict), [broken])
    return list(compress(victims, least_harmful(passes, harm) if broken.all() else passes))
