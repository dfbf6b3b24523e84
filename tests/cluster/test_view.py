"""Refreshing a large cluster piece by piece."""

from coldaisle_cluster.state.view import ClusterView
from coldaisle_models.hall.readings import Reading
from tests.builders import NOW, node_object

ZONES, NODES = "abc", 900


def large_view(clock):
    view = ClusterView(lambda: clock[0])
    for zone in ZONES:
        for number in range(NODES):
            view.put_node(node_object(f"{zone}{number}", zone=zone))
    view.refresh()
    return view


def test_a_zone_that_always_changes_does_not_starve_the_others():
    clock = [NOW]
    view = large_view(clock)
    for zone in ZONES:
        view.put_reading(f"{zone}0", Reading(NOW, 30.0))
    hot_zones = []
    for _ in ZONES:
        clock[0] += 1
        view.put_reading("a1", Reading(clock[0], 20.0))
        view.refresh_in_part()
        hot_zones.append(sum(zone.hot.any() for zone in view.fleet_as_refreshed().zones))
    assert hot_zones == [1, 2, 3]


def test_a_node_that_joins_is_laid_out_after_a_pause_and_never_for_a_request():
    clock = [NOW]
    view = large_view(clock)
    view.put_node(node_object("new", zone="a"))
    view.refresh_in_part()
    assert "new" not in view.fleet_as_refreshed().numbers
    clock[0] += 10
    view.refresh_in_part()
    assert "new" in view.fleet_as_refreshed().numbers
