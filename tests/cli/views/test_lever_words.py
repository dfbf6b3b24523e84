import pytest

from coldaisle.views.levers import shares


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ((0, 0), "none"),
        ((0, 0.087), "up to 8.7%"),
        ((0.15, 0.28), "15 to 28%"),
        ((-0.0004, 0.001), "−0.04 to 0.10%"),
        ((-0.004, 0.12), "−0.4 to 12.0%"),
    ],
)
def test_a_range_of_shares_does_not_round_a_loss_away(ends, words):
    assert shares(ends) == words
