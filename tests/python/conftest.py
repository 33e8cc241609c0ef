import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PACKAGES = HERE.parents[1] / "python"
sys.path.insert(0, str(PACKAGES))


@pytest.fixture(autouse=True)
def _paths(build, monkeypatch):
    monkeypatch.setenv("PATH", str(build / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", f"{PACKAGES}{os.pathsep}{HERE}", prepend=os.pathsep)


@pytest.fixture
def _driver_in_python(cmake_cache):
    if cmake_cache.get("SOFTWARP_SANITIZE"):
        pytest.skip("Python cannot load a library that has a sanitizer")


@pytest.fixture
def run(tmp_path):
    """Runs a command in the test's own folder, checks its exit status, and returns its output."""

    def run(*words, status=0):
        result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
