"""tinygrad's kernels and graphs, against NumPy."""

import numpy as np
from tinygrad import Device, Tensor, TinyJit


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_it_chooses_the_cuda_device():
    assert Device.DEFAULT == "CUDA"


def test_a_layer_and_its_gradient():
    inputs, weights = random(24, 40), random(40, 16, seed=1)
    parameter = Tensor(weights, device="CUDA")
    outputs = (Tensor(inputs, device="CUDA") @ parameter).relu()
    (gradient,) = outputs.sum().gradient(parameter)
    expected = np.maximum(inputs @ weights, 0)
    np.testing.assert_allclose(outputs.numpy(), expected, rtol=0, atol=1e-4)
    np.testing.assert_allclose(gradient.numpy(), inputs.T @ (expected > 0), rtol=0, atol=1e-4)


def test_its_jit_replays_a_graph_on_new_inputs():
    @TinyJit
    def centre(x):
        return (x - x.mean(0).realize()).realize()

    for seed in range(4):  # it records the second call
        values = random(64, 8, seed=seed)
        result = centre(Tensor(values, device="CUDA").realize())
        np.testing.assert_allclose(result.numpy(), values - values.mean(0), rtol=0, atol=1e-5)
