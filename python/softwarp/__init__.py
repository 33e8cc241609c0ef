"""Runs CUDA code on a CPU."""

import importlib
from typing import TYPE_CHECKING

from softwarp._activation import activate
from softwarp._errors import DefectError, Error, KernelFault

__all__ = ["DefectError", "Error", "Kernel", "KernelFault", "Module", "activate", "load"]

if TYPE_CHECKING:
    from softwarp._kernels import Kernel, Module, load
else:
    # pytest imports the plug-in in every run. NumPy must wait for what a conftest.py sets for it.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'softwarp' has no attribute {name!r}")
        return getattr(importlib.import_module("softwarp._kernels"), name)

    def __dir__() -> list[str]:
        return __all__
