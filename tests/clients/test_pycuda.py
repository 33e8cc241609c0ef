"""PyCUDA's generated kernels, and a module with options of its own, against NumPy."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import gpuarray
from pycuda.compiler import SourceModule

VALUES = np.random.default_rng(0).integers(-1000, 1000, 256, dtype=np.int32)


def test_arithmetic_on_arrays():
    np.testing.assert_array_equal((gpuarray.to_gpu(VALUES) * 3).get(), VALUES * 3)


def test_a_module_with_options():
    source = "__global__ void shift(int* values) { values[threadIdx.x] += STEP; }"
    module = SourceModule(source, options=["-DSTEP=7"], cache_dir=False)
    values = gpuarray.to_gpu(VALUES)
    module.get_function("shift")(values, block=(256, 1, 1))
    np.testing.assert_array_equal(values.get(), VALUES + 7)
