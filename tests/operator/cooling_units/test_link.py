"""What a link makes of its resource, without a cluster or a unit."""

import pytest

from coldaisle_cluster.resources import CoolingUnit
from coldaisle_operator.cooling_units.link import Link
from coldaisle_operator.cooling_units.metrics import UnitMetrics
from coldaisle_operator.cooling_units.settings import UnitSettings
from tests.builders import NOW
from tests.operator.rig import informed_operator, offline_api


def resource(version, mode):
    spec = {"zone": "hall", "mode": mode, "modbus": {"host": "127.0.0.1", "address": 1}}
    return CoolingUnit(metadata={"name": "crah", "resourceVersion": str(version)}, spec=spec)


@pytest.mark.parametrize(("seconds", "is_taken"), [(1, False), (300, True)])
def test_an_older_version_is_a_late_event_at_first_and_later_a_restored_backup(seconds, is_taken):
    times = [NOW]
    operator = informed_operator(offline_api(lambda: times[-1]))
    link = Link(operator, UnitMetrics(operator.metrics), resource(8, "Control"))
    link.update(resource(9, "Control"))

    times.append(NOW + seconds)
    link.update(resource(5, "Observe"))

    assert link.is_in_control_mode != is_taken


def test_a_unit_in_control_says_that_shadow_mode_keeps_it_from_being_written():
    operator = informed_operator(units=UnitSettings(unit_control=False))
    link = Link(operator, UnitMetrics(operator.metrics), resource(1, "Control"))

    assert link.explanation.endswith("Nothing is written in shadow mode.")
