import pytest

from coldaisle_cluster.api.timing import Timing


@pytest.mark.parametrize(("renew_seconds", "slack_seconds"), [(1, 5), (5, 5), (60, 60)])
def test_a_watch_that_ends_a_few_seconds_late_has_not_hung(renew_seconds, slack_seconds):
    timing = Timing(renew_seconds)
    assert timing.silence_seconds - timing.watch_seconds == slack_seconds
