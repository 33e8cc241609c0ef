"""Times the same Numba kernels on softwarp and on Numba's own simulator.

    softwarp run python bench/numba_simulator.py

Numba chooses between the two when it is imported, so each gets a process of its own.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np  # type: ignore[import-not-found, unused-ignore]
from numba import cuda, float32  # type: ignore[import-not-found, import-untyped, unused-ignore]

BLOCK = 128
VALUES = 2048
TILE = 16
SIDE = 32
RUNS = 1 if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1" else 5  # the simulator takes seconds


def sum_blocks(values: Any, sums: Any) -> None:
    partial = cuda.shared.array(BLOCK, float32)
    thread = cuda.threadIdx.x
    partial[thread] = values[cuda.grid(1)]
    stride = BLOCK // 2
    while stride > 0:
        cuda.syncthreads()
        if thread < stride:
            partial[thread] += partial[thread + stride]
        stride //= 2
    if thread == 0:
        sums[cuda.blockIdx.x] = partial[0]


def multiply_tiles(a: Any, b: Any, product: Any) -> None:
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, SIDE, TILE):
        a_tile[y, x] = a[row, start + x]
        b_tile[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += a_tile[y, k] * b_tile[k, x]
        cuda.syncthreads()
    product[row, column] = total


def time_launches(launch: Callable[..., None], inputs: list[Any], expected: Any) -> list[float]:
    """The seconds that each launch takes, until the device is idle. Every result is checked."""
    on_device = [cuda.to_device(array) for array in inputs]
    seconds = []
    for _ in range(RUNS):
        result = cuda.to_device(np.zeros_like(expected))
        start = time.perf_counter()
        launch(*on_device, result)
        cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        np.testing.assert_array_equal(result.copy_to_host(), expected)
    return seconds


def time_workloads() -> dict[str, list[float]]:
    # Small whole numbers, whose sums are exact in any order.
    random = np.random.default_rng(0)
    values = random.integers(0, 16, VALUES).astype(np.float32)
    a, b = random.integers(0, 16, (2, SIDE, SIDE)).astype(np.float32)
    reduction = cuda.jit(sum_blocks)[VALUES // BLOCK, BLOCK]
    product = cuda.jit(multiply_tiles)[(SIDE // TILE, SIDE // TILE), (TILE, TILE)]
    return {
        "reduction": time_launches(reduction, [values], values.reshape(-1, BLOCK).sum(1)),
        "matrix product": time_launches(product, [a, b], a @ b),
    }


def time_in_child(*, simulate: bool) -> Any:
    settings = {
        "NUMBA_ENABLE_CUDASIM": str(int(simulate)),
        "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0",
    }
    output = subprocess.check_output(
        [sys.executable, __file__, "--child"], env=os.environ | settings
    )
    return json.loads(output)


def main() -> None:
    if sys.argv[1:] == ["--child"]:
        print(json.dumps(time_workloads()))
        return
    ours = time_in_child(simulate=False)
    simulated = time_in_child(simulate=True)
    print("Milliseconds. softwarp's best launch, and its first, which includes Numba's compiler.")
    print(f"{'':16}{'simulator':>12}{'softwarp':>12}{'speed-up':>12}{'first':>12}")
    for name, seconds in ours.items():
        slow, fast, first = (1e3 * s for s in (min(simulated[name]), min(seconds), seconds[0]))
        print(f"{name:16}{slow:12.1f}{fast:12.3f}{slow / fast:12.0f}{first:12.1f}")


if __name__ == "__main__":
    main()
