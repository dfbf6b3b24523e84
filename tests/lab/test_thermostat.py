import math

import pytest

from coldaisle_lab.bench.savings import advice
from coldaisle_lab.churn.simulation import START
from coldaisle_lab.churn.thermostat import Thermostat
from coldaisle_lab.halls import Shape, generate_hall
from coldaisle_models.advice.messages import SetPoint, encode
from coldaisle_models.support.schema import moment

HALL = generate_hall(3, Shape(racks=(2,), slots=4))


def test_the_thermostat_follows_with_a_lag_and_falls_back_when_the_advice_expires():
    thermostat = Thermostat(fixed_celsius=15)
    times = {"issued_at": moment(START), "expires_at": moment(START + 300)}
    thermostat.receive(encode(SetPoint(zone="z", supply_celsius=20, limiting_inlet="a", **times)))

    thermostat.run(START, 300)
    assert thermostat.supply_celsius == pytest.approx(20 - 5 / math.e)
    thermostat.run(START + 300, 3600)
    assert thermostat.supply_celsius == pytest.approx(15, abs=0.01)


def test_failed_cooling_in_a_simulated_hall_is_noticed_and_overheats_it():
    life = advice.live(
        HALL, None, 0.25, advice.fail_the_cooling, has_supply_sensor=False, scrape_seconds=60
    )

    assert advice.minutes_to_notice(life) <= 5
    assert life.minutes_over > 0
