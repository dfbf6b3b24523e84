"""The levers' benchmark, on the plant that loses by warmer air."""

from coldaisle_lab.bench.accuracy import levers
from coldaisle_lab.bench.savings import set_point


def test_the_range_of_assess_holds_the_loss_on_fixed_water():
    name, site, stated = next(set_point.lab_cases())
    rows = list(levers.air_rows(name, site, stated))

    assert [row.met for row in rows] == [True, True]
    assert rows[0].figure.startswith("-")
