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
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests.e2e.operator_support import QUICK, has_reason, wait_for_object

SMALL = generate_hall(0, Shape(racks=(2,), slots=3, recirculation_kelvin=1))
HALL = replace(SMALL, servers=SERVERS["typical"], plant=PLANTS["economiser"])


def fill_history(folder):
    supply = varied_set_points(14, 22, hold_hours=5)
    history = simulate_history(
        HALL, 70, step_seconds=300, end=time.time(), supply_celsius=supply, weather=Weather()
    )
    readings = [
        (node, Reading(at, **{field: each[step, n] for field, each in history.columns.items()}))
        for step, at in enumerate(history.times.tolist())
        for n, node in enumerate(HALL.nodes)
    ]
    store = HistoryStore(folder, keep_seconds=72 * 3600)
    store.prepare()
    store.add(readings, time.time())


async def test_a_zone_that_states_nothing_is_raised_once_its_meter_shows_a_gain(lab):
    await lab.add_nodes(HALL.locations)
    spec = ZonePolicy(fixed_supply_celsius=18)
    await lab.create(CoolingZone(metadata=Metadata(name="hall"), spec=spec).to_object())
    fill_history(lab.history_folder)
    air = Air(HALL, even_spread(HALL), has_cooling_meter=True)
    await lab.write_telemetry(air.readings(time.time()))
    await lab.start_operator(*QUICK)

    model = await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "Published"))
    (servers,) = model.in_use.servers
    assert servers.busy_watts_per_kelvin.low > 0
    assert model.in_use.plant.saved_watts_per_kelvin.low > 0

    zone = await wait_for_object(lab, CoolingZone, "hall", has_reason("SupplyAdvised", "Settling"))
    advice = zone.status.advice
    assert advice.supply_celsius == 18.5
    assert advice.best_supply_celsius > 20
    assert advice.least_saving_watts > 0
