"""Which scores of a large offer are sent."""

import pytest

from coldaisle_extender.shortlist import LARGE_OFFER_NODES, OUTVOTED_SECONDS, SHORTLIST_NODES
from tests.builders import node_object, pod_object

MANY = [f"n{number}" for number in range(LARGE_OFFER_NODES)]
PREFERRED = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}
REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": [{}]}


@pytest.fixture
def rig(rig):
    for name in MANY:
        rig.view.put_node(node_object(name))
    rig.read(**{name: 18 + number % 7 for number, name in enumerate(MANY)})
    return rig


async def sent(rig, nodes=MANY, **spec):
    pod = pod_object("new")
    pod["spec"] |= spec
    reply = await rig.post("prioritize", pod, NodeNames=nodes)
    return {each["Host"]: each["Score"] for each in reply}


async def test_the_best_scores_are_sent_as_they_are(rig):
    short, whole = await sent(rig), await sent(rig, affinity={"nodeAffinity": PREFERRED})
    assert len(short) == SHORTLIST_NODES
    assert short.items() <= whole.items()
    assert min(short.values()) >= max(whole[node] for node in whole.keys() - short.keys())


async def test_a_smaller_offer_gets_every_score(rig):
    assert list(await sent(rig, MANY[1:])) == MANY[1:]


@pytest.mark.parametrize(
    ("spec", "is_whole"),
    [
        ({"affinity": {"podAntiAffinity": PREFERRED}}, True),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}]}, True),
        ({"affinity": {"podAntiAffinity": REQUIRED}}, False),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, False),
    ],
)
async def test_a_pod_whose_wishes_can_outvote_the_best_gets_every_score(rig, spec, is_whole):
    assert (list(await sent(rig, **spec)) == MANY) == is_whole


async def test_every_score_is_sent_for_a_while_after_a_pod_landed_elsewhere(rig):
    await sent(rig)
    rig.view.put_pod(pod_object("new", node="n6"))
    assert list(await sent(rig)) == MANY
    rig.wait(OUTVOTED_SECONDS)
    assert len(await sent(rig)) == SHORTLIST_NODES
