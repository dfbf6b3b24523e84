import pytest

from tests.doctor.support import Patient


@pytest.fixture
def patient(lab):
    return Patient(lab)
