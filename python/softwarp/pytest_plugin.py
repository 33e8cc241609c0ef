"""`pytest --softwarp` runs tests on softwarp, and `--softwarp-check` fails those with defects."""

import ctypes
import json
import os
import sys
from collections import Counter
from collections.abc import Generator
from pathlib import Path

import pytest

from softwarp._activation import activate
from softwarp._command import command_path
from softwarp._errors import Error

_REPORTS = "SOFTWARP_CHECK"  # `softwarp check` names its folder in this


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("softwarp")
    group.addoption("--softwarp", action="store_true", help="run CUDA code on the CPU")
    group.addoption(
        "--softwarp-check", action="store_true", help="and fail each test that shows a defect"
    )


def _start_again_under_check(config: pytest.Config) -> None:
    if list(config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError("with pytest.main, --softwarp-check needs `softwarp check python`")
    os.execv(command_path(), ["softwarp", "check", "--", sys.executable, *sys.orig_argv[1:]])


# Before any conftest.py imports a package for the GPU, and before pytest captures the output.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    options = early_config.known_args_namespace
    try:
        if options.softwarp_check and not os.environ.get(_REPORTS):
            _start_again_under_check(early_config)
        if options.softwarp:
            activate()
    except Error as error:
        raise pytest.UsageError(str(error)) from error
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("softwarp_check"):
        config.pluginmanager.register(_Blame(Path(os.environ[_REPORTS])))


class _Blame:
    """Fails the phase of a test during which errors were counted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._counts: Counter[str] = Counter()

    def _count_errors(self) -> Counter[str]:
        self._driver.cuCtxSynchronize()
        self._driver.softwarp_save_findings()
        # Beside other workers of pytest-xdist, there is no telling whose child a process was.
        process = os.getpid() if "PYTEST_XDIST_WORKER" in os.environ else "*"
        counts: Counter[str] = Counter()
        for report in self._folder.glob(f"*-{process}.report"):
            for finding in json.loads(report.read_bytes())["findings"]:
                if finding["severity"] == "error":
                    event = finding["events"][0]
                    place = f"{event['file']}:{event['line']}"
                    counts[f"{place}: {finding['kind']}: {finding['message']}"] += finding["count"]
        return counts

    def _new_errors(self) -> list[str]:
        before, self._counts = self._counts, self._count_errors()
        return list(self._counts - before)

    def pytest_collection_finish(self) -> None:
        self._new_errors()  # no test's, though they still fail the run

    # Innermost, so that the reports of work still running land in the test's captured output.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        try:
            yield
        except pytest.skip.Exception:
            self._fail_on_errors()
            raise
        except (Exception, pytest.fail.Exception):
            sys.stderr.writelines(f"{error}\n" for error in self._new_errors())
            raise
        self._fail_on_errors()

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    def _fail_on_errors(self) -> None:
        if errors := self._new_errors():
            pytest.fail("\n".join(errors), pytrace=False)
