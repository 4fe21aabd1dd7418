import pytest

import medlabel


@pytest.fixture(scope="session")
def ready_coder():
    return medlabel.load("icd10-en")
