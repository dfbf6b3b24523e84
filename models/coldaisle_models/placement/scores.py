"""From a decision to kube-scheduler's eleven scores."""

import numpy as np

from coldaisle_models.placement.decide import Decision, least

TOP_SCORE = 10
_UNREAD_SCORE = 5


def scores(decision: Decision, best: int | None) -> list[int]:
    """Only the best node gets 10, or the scheduler would draw lots among the nearly best, and
    the ledger could not tell where the pod went. The rest get 9 to 1 by cost, and 0 if barred.

    A node that does worse than others by a firm rule, such as spreading, gets 0 too: where the
    pod's own wishes rule out the best, it must still lose to those others.
    """
    if best is None:
        return [0] * len(decision.nodes)
    passes, setbacks = decision.passes, decision.setbacks
    cost = decision.cost_watts - decision.cost_watts[passes].min()
    dearness = cost / max(cost[passes].max(), 1e-9)
    score = np.rint(TOP_SCORE - 1 - (TOP_SCORE - 2) * dearness)
    if decision.fresh[best]:
        score = np.where(decision.fresh, score, np.minimum(score, _UNREAD_SCORE))
    # The scheduler weighs the wishes itself.
    firm = [
        each
        for rule, each in setbacks.items()
        if rule not in ("Preference", "Company", "NoReading")
    ]
    score *= least(passes, firm)
    score[best] = TOP_SCORE
    return score.astype(int).tolist()
