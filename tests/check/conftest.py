import pytest


@pytest.fixture
def cases(build):
    return build / "tests/check/check_cases"
