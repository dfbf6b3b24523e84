import pytest

from tests.cli.plugin.doctor.support import Doctor


@pytest.fixture
def doctor(lab):
    return Doctor(lab)
