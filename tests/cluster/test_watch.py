"""A bad value costs one object. A bug in a listener ends the program."""

import pytest

from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_cluster.state.usage import usage_watch
from coldaisle_lab.cluster import objects
from tests.builders import NOW


class Listing:
    """An API server that answers one list, and then ends the test's watch."""

    def __init__(self, *items):
        self.items = items

    async def pages(self, path, **_):
        yield {"items": self.items, "metadata": {"resourceVersion": "1"}}
        raise EOFError


@pytest.mark.parametrize(
    "bug", [TypeError, AttributeError, KeyError, IndexError, ZeroDivisionError]
)
async def test_a_bug_in_a_listener_ends_the_watch(bug):
    def put(_):
        raise bug

    with pytest.raises(bug):
        await Watch("/things", put, print).run(Listing({"metadata": {"name": "a"}}))


async def test_a_pod_with_a_bad_value_is_skipped_and_the_next_is_read():
    bad, good = (objects.pod(name, nodeName="a") for name in ("bad", "good"))
    for each in (bad, good):
        each["metadata"]["uid"] = each["metadata"]["name"]
    bad["status"] = {"phase": "Running", "startTime": "0000-01-01T00:00:00Z"}
    store = ClusterStore(lambda: NOW)
    pods = store.pod_watch()
    with pytest.raises(EOFError):
        await pods.run(Listing(bad, good))
    assert (pods.unreadable, [each.uid for each in store.occupancy.pods]) == ({"bad"}, ["good"])


@pytest.mark.parametrize("rest", [{}, {"data": {"other": ""}}])
async def test_a_config_map_without_its_key_is_skipped(rest):
    usage = usage_watch("coldaisle", print)
    with pytest.raises(EOFError):
        await usage.run(Listing({"metadata": {"name": "usage"}} | rest))
    assert usage.unreadable == {"usage"}
