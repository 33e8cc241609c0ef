from typing import Any


class Error(Exception):
    """softwarp cannot do what was asked. The message says why."""


class KernelFault(Error):
    """A kernel ended with a fault, such as a bad pointer or a failed assertion."""


class DefectError(Error):
    """The checker found errors. `findings` are those of `softwarp check --json`."""

    def __init__(self, report: str, findings: list[dict[str, Any]]) -> None:
        super().__init__(report)
        self.findings = findings
