"""Triton kernels on NumPy arrays, against NumPy in double precision."""

import subprocess
import sys

import numpy as np
import pytest
import triton
import triton.language as tl
from softwarp.triton import array


def random(*shape, dtype=np.float32, seed=0):
    return array(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def unwritten(*shape, dtype=np.float32):
    return array(np.full(shape, np.nan, dtype))


def wide(x):
    return np.asarray(x, np.float64)


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < count) + tl.load(y + i, i < count), i < count)


def test_vector_addition():
    x, y, out = random(5003), random(5003, seed=1), unwritten(5010)
    add[(triton.cdiv(x.size, 1024),)](x, y, out, x.size, BLOCK=1024)
    np.testing.assert_array_equal(out[: x.size], x + y)
    assert np.isnan(out[x.size :]).all()


@triton.jit
def softmax(x, out, x_stride, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * x_stride + columns, columns < width, other=-float("inf"))
    powers = tl.exp(values - tl.max(values, 0))
    tl.store(out + row * width + columns, powers / tl.sum(powers, 0), columns < width)


def test_softmax_of_a_view():
    x, out = random(37, 800)[:, 3:784], unwritten(37, 781)
    softmax[(37,)](x, out, x.stride(0), 781, BLOCK=1024)
    np.testing.assert_allclose(out, softmax_of(wide(x)), rtol=1e-5)


@triton.jit
def product(a, b, c, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


# Triton multiplies float32 as tf32, which keeps 10 bits of each fraction.
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-4), (np.float32, 0.1)])
def test_matrix_product(dtype, tolerance):
    a, b, c = random(100, 208, dtype=dtype), random(208, 144, dtype=dtype), unwritten(100, 144)
    kernel = product[(2, 3)](a, b, c, 100, 144, 208, TILE=64, STEP=32)
    assert all(name in kernel.asm["ptx"] for name in ("mma.sync", "cp.async"))
    np.testing.assert_allclose(c, wide(a) @ wide(b), rtol=0, atol=tolerance)


@triton.jit
def layer_norm(x, weights, biases, out, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside, at = columns < width, tl.program_id(0) * width + columns
    values = tl.load(x + at, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, values - tl.sum(values, 0) / width, 0.0)
    scaled = centred / tl.sqrt(tl.sum(centred * centred, 0) / width + epsilon)
    result = scaled * tl.load(weights + columns, inside) + tl.load(biases + columns, inside)
    tl.store(out + at, result, inside)


def test_layer_norm():
    x, weights, biases = random(19, 400, dtype=np.float16), random(400), random(400, seed=1)
    out = unwritten(19, 400)
    layer_norm[(19,)](x, weights, biases, out, 400, 1e-5, BLOCK=512)
    centred = wide(x) - wide(x).mean(1, keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * weights + biases
    np.testing.assert_allclose(out, expected, rtol=0, atol=1e-5)


@triton.jit
def causal_attention(q, k, v, out, length, scale, DEPTH: tl.constexpr, TILE: tl.constexpr):
    """One pass over the keys, with a running maximum and sum in place of a matrix of scores."""
    features = tl.program_id(1) * length * DEPTH + tl.arange(0, DEPTH)[None, :]
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    queries = tl.load(q + rows[:, None] * DEPTH + features)
    highest = tl.full((TILE,), -float("inf"), tl.float32)
    total = tl.zeros((TILE,), tl.float32)
    mixed = tl.zeros((TILE, DEPTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE, TILE):
        columns = start + tl.arange(0, TILE)
        at = columns[:, None] * DEPTH + features
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        scores = tl.where(columns[None, :] <= rows[:, None], scores, -float("inf"))
        new_highest = tl.maximum(highest, tl.max(scores, 1))
        powers, fade = tl.exp(scores - new_highest[:, None]), tl.exp(highest - new_highest)
        total = total * fade + tl.sum(powers, 1)
        mixed = tl.dot(powers.to(tl.float16), tl.load(v + at), mixed * fade[:, None])
        highest = new_highest
    tl.store(out + rows[:, None] * DEPTH + features, mixed / total[:, None])


def test_fused_attention():
    q, k, v = (random(2, 192, 32, dtype=np.float16, seed=seed) for seed in range(3))
    out, scale = unwritten(2, 192, 32), 32**-0.5
    causal_attention[(3, 2)](q, k, v, out, 192, scale, DEPTH=32, TILE=64)
    scores = np.where(np.tri(192, dtype=bool), wide(q) @ wide(k).swapaxes(1, 2) * scale, -np.inf)
    np.testing.assert_allclose(out, softmax_of(scores) @ wide(v), rtol=0, atol=2e-3)


@triton.autotune(
    [triton.Config({"BLOCK": size}) for size in (128, 256)],
    key=[],
    reset_to_zero=["total"],
    restore_value=["x"],
)
@triton.jit
def increment_and_sum(x, total, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(at) + 1
    tl.store(at, values)
    tl.atomic_add(total, tl.sum(values, 0))


def test_autotuning_leaves_the_result_of_one_launch():
    x, total = array(range(512), np.int32), array([0], np.int32)
    increment_and_sum[lambda options: (512 // options["BLOCK"],)](x, total)
    assert x.tolist() == list(range(1, 513))
    assert total[0] == 512 * 513 // 2


def test_a_view_keeps_its_memory():
    view = array(np.arange(1 << 20))[-2:]
    array(np.zeros(1 << 20, int))
    assert view.tolist() == [(1 << 20) - 2, (1 << 20) - 1]


def test_numpy_computes_ordinary_arrays_and_scalars():
    x = array([1.0, 2.0])
    assert (type(x + x), type(x.sum())) == (np.ndarray, np.float64)
    x += 1
    assert x.data_ptr() and x.tolist() == [2.0, 3.0]
    assert array([]).shape == (0,)


@pytest.mark.parametrize("dtype", [object, ">f4"])
def test_elements_that_a_kernel_would_misread_are_refused(dtype):
    with pytest.raises(TypeError, match="cannot read"):
        array([1], dtype)


FAULTY = """import triton, triton.language as tl
from softwarp.triton import array
@triton.jit
def far(x, step):
    tl.store(x + step, 1)
far[(1,)](array([0]), 2**30)
"""


def test_a_fault_is_raised_by_its_launch_and_names_the_python_line(tmp_path):
    script = tmp_path / "faulty.py"  # in a process of its own, since a fault ends the context
    script.write_text(FAULTY)
    errors = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
    assert "faulty.py:5" in errors
    assert "RuntimeError: cuCtxSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS" in errors
