import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def built():
    """The folder with nvcc's output."""
    return Path(os.environ["SOFTWARP_BUILD"]) / "tests/diff"


@pytest.fixture(scope="session")
def softwarp():
    return Path(os.environ["SOFTWARP_BUILD"]) / "bin/softwarp"


@pytest.fixture
def diff(softwarp, tmp_path):
    """Runs `softwarp diff` in the test's own folder, and checks its exit status."""

    def run(*arguments, status):
        words = [str(word) for word in (softwarp, "diff", *arguments)]
        result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert result.returncode == status, result.stdout + result.stderr
        return result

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
