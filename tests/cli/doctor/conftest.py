import pytest

from tests.cli.doctor.support import Patient


@pytest.fixture
def patient(lab):
    return Patient(lab)
