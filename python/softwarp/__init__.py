"""Runs CUDA code on a CPU."""

from softwarp._activation import activate
from softwarp._errors import DefectError, Error, KernelFault
from softwarp._kernels import Kernel, Module, load

__all__ = ["DefectError", "Error", "Kernel", "KernelFault", "Module", "activate", "load"]
