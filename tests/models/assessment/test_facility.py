import numpy as np
import pytest

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.savings.facility import Facility, Share
from coldaisle_models.assessment.savings.findings import ServerPower
from coldaisle_models.assessment.savings.servers import server_power
from coldaisle_models.bundle.energy import ServerFit
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.policy.zone import ZonePolicy

SERVERS = ServerPower(metered_nodes=20, metered_watts=8000, assumed_nodes=5, assumed_watts=2000)
# The CoP is 2 at 10 °C, 2.5 at 15 °C and 4 at 30 °C.
PLANT = Assumptions(price_per_kwh=0.2, cop_curve=(0, 0.1, 1), fan_watts=1000)


FLAT = ServerFit(summary={}, posterior={"mean": [0] * 9, "covariance": [[0] * 9] * 9})


def facility(assumptions, supply, servers=(FLAT,), guessed_share=0.0):
    policy = ZonePolicy(cooling=assumptions.cooling)
    total = TotalPower([Location(node="a")], policy, SERVERS.watts, servers)
    today = OperatingPoint(np.array([SERVERS.watts]), np.array([supply + 2.0]), supply)
    return Facility(assumptions, total, today, guessed_share)


def figures(year):
    return pytest.approx(
        (year.supply_celsius, year.server_kwh, year.cooling_kwh, year.cost, year.saved_cost)
    )


def test_a_year_is_as_worked_out_by_hand():
    year = facility(PLANT, 10).year
    # 10 kW of servers, and 10 / 2 + 1 = 6 kW of cooling, for 8,760 hours.
    assert figures(year(10)) == (10, 87_600, 52_560, 28_032, 0)
    # 10 / 2.5 + 1 = 5 kW of cooling.
    assert figures(year(15)) == (15, 87_600, 43_800, 26_280, 1752)
    # 8 kW of servers and 8 / 4 + 1 = 3 kW of cooling.
    assert figures(year(30, Share(0.2, 0.2, 0.2))) == (30, 70_080, 26_280, 19_272, 8760)
    assert facility(PLANT, 10).savings(5, None).cooling_share_from_headroom == pytest.approx(1 / 6)


def test_the_papers_plant_gives_the_cop_of_a_chilled_water_unit():
    # At 20 °C the CoP is 2.72 + 0.016 + 0.458 = 3.194.
    today = facility(Assumptions(plant="Paper"), 20).year(20)
    assert today.cooling_kwh == pytest.approx(27_426.4, abs=0.1)


def test_an_unknown_plant_promises_nothing_and_its_range_holds_a_loss():
    unknown = facility(Assumptions(), 18, servers=())
    warmer = unknown.year(24)
    assert (warmer.saved_kwh, warmer.saved_cost, unknown.best_supply_celsius(6)) == (None,) * 3
    assert unknown.savings(6, None).cooling_share_from_headroom is None
    low, high = np.array(warmer.saved_kwh_range) / (1.37 * 87_600)
    assert low < -0.016
    assert high > 0.045


@pytest.mark.parametrize(
    ("headroom", "warmest", "supply", "saved_kwh"),
    [
        pytest.param(-5, None, 10, -8760, id="over the limit, keeping it costs more"),
        pytest.param(20, 30, 30, 13_140, id="the cooling units can go no warmer"),
        pytest.param(20, 12, 15, 0, id="they can supply what they do today"),
    ],
)
def test_the_supply_air_follows_the_headroom_as_far_as_it_can(headroom, warmest, supply, saved_kwh):
    plant = PLANT.model_copy(update={"max_supply_celsius": warmest})
    zone = facility(plant, 15)
    year = zone.year(zone.reachable_celsius(headroom))
    assert (year.supply_celsius, year.saved_kwh) == pytest.approx((supply, saved_kwh))


def test_no_year_is_made_of_air_that_would_freeze():
    assert facility(PLANT, 15).year(-5) is None


def test_a_range_runs_from_the_least_share_to_the_most_and_widens_with_guessed_servers():
    share = Share(0.1, 0.2, 0.3)
    metered, guessed = (facility(PLANT, 10, guessed_share=g).saved(10, share) for g in (0, 1))
    # A tenth of the servers is 1 kW, and 0.5 kW of cooling, out of 16 kW.
    assert metered.saved_kwh_range == pytest.approx((13_140, 39_420))
    assert guessed.saved_kwh_range == pytest.approx((13_140 / 2, 39_420 * 2))
    assert guessed.saved_share_range == pytest.approx((1.5 / 16, 4.5 / 16))


NAN = np.nan


@pytest.mark.parametrize(
    ("columns", "node_watts", "expected"),
    [
        pytest.param({"power_watts": [900, 900, 300]}, None, 1200, id="a shared meter counts once"),
        pytest.param(
            {"power_watts": [NAN, NAN, 300], "cpu_utilization": [0.5, NAN, 0.5]},
            None,
            600,
            id="a node with load is like the metered ones, and one without draws nothing",
        ),
        pytest.param({"power_watts": [NAN, NAN, 300]}, 100, 500, id="given"),
        pytest.param({"cpu_utilization": [0.5] * 3}, None, 3 * 10 * 5.5, id="generic"),
        pytest.param({}, None, None, id="unknown"),
    ],
)
def test_server_power(columns, node_watts, expected):
    chassis = {"a": "shared", "b": "shared", "c": None}
    nodes = tuple(Location(node=n, rack="R", chassis=c, cpus=10) for n, c in chassis.items())
    arrays = {field: np.array([row, row], float) for field, row in columns.items()}
    found = server_power(History(nodes, np.arange(2.0), 1, arrays), node_watts)
    assert (found and found.watts) == expected
