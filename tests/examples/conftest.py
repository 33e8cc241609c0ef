import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["SOFTWARP_BUILD"])


@pytest.fixture
def run_example(build, tmp_path):
    """Runs an example under softwarp, in the test's own folder, and checks its exit status."""

    def run(name, *arguments, status=0, launcher=(), command=("run",)):
        words = [*launcher, build / "bin/softwarp", *command, build / "examples" / name, *arguments]
        result = subprocess.run(
            [str(word) for word in words], cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
