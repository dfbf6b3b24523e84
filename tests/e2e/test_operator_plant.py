"""From a cooling meter's history to advice, through the operator's own training."""

import time
from dataclasses import replace

from coldaisle_cluster.resources import CoolingZone, Metadata, ThermalModel
from coldaisle_lab.halls import (
    PLANTS,
    SERVERS,
    Air,
    Shape,
    Weather,
    even_spread,
    generate_hall,
    simulate_history,
    varied_set_points,
)
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests.e2e.operator_support import QUICK, has_reason, wait_for_object
from tests.operator.rounds import rounds_until

SMALL = generate_hall(0, Shape(racks=(2,), slots=3, recirculation_kelvin=1))
HALL = replace(SMALL, servers=SERVERS["typical"], plant=PLANTS["economiser"])


def fill_history(folder, supply):
    history = simulate_history(HALL, 70, step_seconds=300, supply_celsius=supply, weather=Weather())
    rounds = rounds_until(time.time() // 300 * 300, history)
    store = HistoryStore(folder, keep_seconds=72 * 3600)
    store.prepare()
    store.add([each for readings in rounds for each in readings.items()], time.time())


async def start(lab, supply_celsius, **advice):
    await lab.add_nodes(HALL.locations)
    spec = ZonePolicy(fixed_supply_celsius=18, advice=advice)
    await lab.create(CoolingZone(metadata=Metadata(name="hall"), spec=spec).to_object())
    fill_history(lab.history_folder, supply_celsius)
    air = Air(HALL, even_spread(HALL), has_cooling_meter=True)
    await lab.write_telemetry(air.readings(time.time()))
    await lab.start_operator(*QUICK)
    return air


async def test_a_probe_moves_the_air_of_a_zone_whose_meter_has_shown_no_slope(lab):
    air = await start(lab, 18.0, probe=True)
    model = await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "Published"))
    assert model.in_use.plant.no_slope_reason == "NeverMoved"
    await lab.write_telemetry(air.readings(time.time()))

    def has_begun(zone):
        return zone.status.advice and zone.status.advice_memory.probed_at

    status = (await wait_for_object(lab, CoolingZone, "hall", has_begun)).status
    began_at, advice = status.advice_memory.probed_at.timestamp(), status.advice
    # The clock decides whether it heads for 16 or 20 °C, or stays.
    assert advice.supply_celsius == (17.5, 18.5, 18)[int(began_at // (11 * 3600)) % 3]
    assert advice.best_supply_celsius is None


async def test_a_zone_that_states_nothing_is_raised_once_its_meter_shows_a_gain(lab):
    await start(lab, varied_set_points(14, 22, hold_hours=5))
    model = await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "Published"))
    (servers,) = model.in_use.servers
    assert servers.busy_watts_per_kelvin.low > 0
    assert model.in_use.plant.saved_watts_per_kelvin.low > 0

    zone = await wait_for_object(lab, CoolingZone, "hall", has_reason("SupplyAdvised", "Settling"))
    advice = zone.status.advice
    assert advice.supply_celsius == 18.5
    assert advice.best_supply_celsius > 20
    assert advice.least_saving_watts > 0
