"""Triton kernels on NumPy arrays, without PyTorch.

x = softwarp.triton.array(numpy.arange(8, dtype="float32"))
kernel[(1,)](x, BLOCK=8)
print(x)
"""

import ctypes
import functools
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import triton
from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils

__all__ = ["Array", "array"]

_MEM_ATTACH_GLOBAL = 1
_COMPUTE_CAPABILITY_ATTRIBUTES = (75, 76)  # major and minor


class Array(np.ndarray[Any, np.dtype[Any]]):
    """A NumPy array that kernels can reach, as can views of it. `array` makes one.

    Its extra methods are those of a tensor that Triton and its autotuner call.
    """

    def data_ptr(self) -> int:
        return self.ctypes.data

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        """In elements, where NumPy's `strides` are in bytes."""
        strides = tuple(stride // self.itemsize for stride in self.strides)
        return strides if axis is None else strides[axis]

    def numel(self) -> int:
        return self.size

    def clone(self) -> "Array":
        return array(self)

    def copy_(self, source: npt.ArrayLike) -> None:
        self[...] = source

    def zero_(self) -> None:
        self.fill(0)

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What NumPy computes from an Array is in ordinary memory, and so is not one."""
        return result[()] if return_scalar else result


def array(values: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Array:
    """A copy of `values` in managed memory, in C order.

    The first call also makes Triton do without PyTorch, and wait for each kernel that it launches.
    """
    source = np.asarray(values, dtype)
    if source.dtype.hasobject or not source.dtype.isnative:
        raise TypeError(f"a kernel cannot read elements of type {source.dtype}")
    _activate().use_device()
    address = ctypes.c_uint64()
    size = max(source.nbytes, 1)
    _call("cuMemAllocManaged", ctypes.byref(address), ctypes.c_size_t(size), _MEM_ATTACH_GLOBAL)
    memory = (ctypes.c_byte * size).from_address(address.value)
    weakref.finalize(memory, _free, address).atexit = False
    result = Array(source.shape, source.dtype, memoryview(memory))
    result[...] = source
    return result


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise RuntimeError("there is no CUDA driver; start Python with `softwarp run`") from error


def _call(function: str, *arguments: object) -> None:
    status = getattr(_library(), function)(*arguments)
    if status != 0:
        name = ctypes.c_char_p()
        _library().cuGetErrorName(status, ctypes.byref(name))
        raise RuntimeError(f"{function} failed with {(name.value or b'').decode()}")


def _free(address: ctypes.c_uint64) -> None:
    _activate().use_device()
    _library().cuMemFree_v2(address)  # fails after a kernel's fault, which its launch has raised


class _Launcher(CudaLauncher):  # type: ignore[misc]
    """Waits, so that NumPy can read the results at once and a fault is raised by its launch."""

    def __call__(self, *arguments: object) -> None:
        super().__call__(*arguments)
        _call("cuCtxSynchronize")


def _time_once(launch: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
    launch()  # compiles
    start = time.perf_counter()
    launch()
    return [(time.perf_counter() - start) * 1000] * len(quantiles)


def _load_ptx_for_cubins(utils: Any) -> None:
    """A cubin's own copy of its PTX lacks the Python files and lines."""
    loading = threading.local()
    load = utils.load_binary

    def note_files(_module: Any, _function: Any, _name: str, files: dict[str, str], _: str) -> None:
        loading.ptx = next(Path(path) for path in files.values() if path.endswith(".ptx"))

    triton.knobs.runtime.kernel_load_start_hook.add(note_files)
    utils.load_binary = lambda name, _cubin, *rest: load(name, loading.ptx.read_bytes(), *rest)


class _Driver(CudaDriver):  # type: ignore[misc]
    """Answers what Triton would ask PyTorch, for the first device and its default stream."""

    def __init__(self) -> None:
        self._context = ctypes.c_void_p()
        _call("cuInit", 0)
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), 0)
        self.utils = CudaUtils()
        self.launcher_cls = _Launcher
        _load_ptx_for_cubins(self.utils)

    def use_device(self) -> None:
        """Each thread has its own current context."""
        _call("cuCtxSetCurrent", self._context)

    def get_current_device(self) -> int:
        self.use_device()
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_device_capability(self, device: int) -> tuple[int, ...]:
        numbers = [ctypes.c_int(), ctypes.c_int()]
        for number, attribute in zip(numbers, _COMPUTE_CAPABILITY_ATTRIBUTES, strict=True):
            _call("cuDeviceGetAttribute", ctypes.byref(number), attribute, device)
        return tuple(number.value for number in numbers)

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return _time_once


@functools.cache
def _activate() -> _Driver:
    driver = _Driver()
    triton.runtime.driver.set_active(driver)
    return driver
