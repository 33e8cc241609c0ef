"""Uses the driver as a package for the GPU does. The tests run it in other processes."""

import ctypes
from pathlib import Path


def race(threads, library="libcuda.so.1"):
    """Returns the driver, without waiting for the kernel."""
    driver = ctypes.CDLL(library)
    context, module, kernel, word = (ctypes.c_void_p() for _ in range(4))
    text = Path(__file__).with_name("kernels.ptx").read_bytes()
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuModuleLoadData(ctypes.byref(module), text) == 0
    assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"race") == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(word), ctypes.c_size_t(4)) == 0
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(word))
    assert driver.cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, None, arguments, None) == 0
    return driver
