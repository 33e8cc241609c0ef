import os
import re
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["SOFTWARP_BUILD"])


@pytest.fixture(scope="session")
def cmake_cache(build):
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))


@pytest.fixture
def softwarp(build, tmp_path):
    """Runs the command in the test's own folder, and checks its exit status unless that is None."""

    def run(*arguments, status=0, launcher=()):
        words = [str(word) for word in (*launcher, build / "bin/softwarp", *arguments)]
        result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def run_example(build, softwarp):
    def run(name, *arguments, command=("run",), **options):
        return softwarp(*command, build / "examples" / name, *arguments, **options)

    return run
