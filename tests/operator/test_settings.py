import pytest

from coldaisle_models.support.errors import InputError
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.training.settings import TrainingSettings

REFUSED = {
    "no history": (
        lambda: Settings(telemetry=TelemetrySettings(history_hours=0)),
        "--history-hours",
    ),
    "not a number": (
        lambda: Settings(training=TrainingSettings(train_timeout_seconds=float("nan"))),
        "--train-timeout-seconds",
    ),
    "too slow to stay fresh": (
        lambda: TelemetrySettings(collect_interval_seconds=900),
        "at most 300",
    ),
}


@pytest.mark.parametrize(("make", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_setting_is_refused_by_name(make, message):
    with pytest.raises(InputError, match=message):
        make()
