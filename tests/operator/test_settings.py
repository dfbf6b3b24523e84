import pytest

from coldaisle_models.support.errors import InputError
from coldaisle_operator.settings import Settings

REFUSED = {
    "no history": ({"history_hours": 0}, "--history-hours"),
    "not a number": ({"train_timeout_seconds": float("nan")}, "--train-timeout-seconds"),
    "too slow to stay fresh": ({"collect_interval_seconds": 900}, "at most 300"),
}


@pytest.mark.parametrize(("fields", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_setting_is_refused_by_name(fields, message):
    with pytest.raises(InputError, match=message):
        Settings(**fields)
