import json

import pytest


@pytest.fixture(scope="session")
def built(build):
    """The folder with nvcc's output."""
    return build / "tests/diff"


@pytest.fixture
def diff(softwarp):
    def run(*arguments, status):
        return softwarp("diff", *arguments, status=status)

    return run


@pytest.fixture
def compare(diff, tmp_path):
    """The JSON report on two texts, which are left in a.ptx and b.ptx."""

    def run(left, right, *options, same=False):
        (tmp_path / "a.ptx").write_text(left)
        (tmp_path / "b.ptx").write_text(right)
        result = diff("a.ptx", "b.ptx", "--json", *options, status=0 if same else 1)
        return json.loads(result.stdout)

    return run
