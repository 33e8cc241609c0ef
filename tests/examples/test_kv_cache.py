from types import SimpleNamespace

import numpy as np
import pytest

HALF_ROUNDING = 2.0**-11


def load(folder):
    return SimpleNamespace(**{path.stem: np.load(path) for path in folder.iterdir()})


def causal_attention(queries, keys, values):
    """Of the last len(queries) positions. All three are indexed [position, head, element]."""
    scores = np.einsum("qhe,khe->hqk", queries, keys) / np.sqrt(keys.shape[-1])
    seen = np.tri(len(queries), len(keys), len(keys) - len(queries), dtype=bool)
    weights = np.exp(scores) * seen
    return np.einsum("hqk,khe->qhe", weights / weights.sum(-1, keepdims=True), values)


def check_sequence(saved, sequence):
    steps, length = len(saved.attention), saved.lengths[sequence]
    cached = length + steps - 1
    tokens = saved.tokens[sequence]
    assert (tokens[: cached + 1] >= 0).all() and (tokens[cached + 1 :] == -1).all()
    hidden = saved.embedding[tokens[:cached]].astype(float) + saved.positions[:cached]
    queries, keys, values = np.tensordot(hidden, saved.projection.astype(float), 1).swapaxes(0, 1)

    cache = [array[sequence].swapaxes(0, 1).astype(float) for array in (saved.keys, saved.values)]
    for found, exact in zip(cache, (keys, values), strict=True):
        np.testing.assert_allclose(found[:cached], exact, rtol=HALF_ROUNDING, atol=1e-5)
        assert np.isnan(found[cached:]).all()

    found = saved.attention[:, sequence]
    without_cache = causal_attention(queries[-steps:], keys, values)
    np.testing.assert_allclose(found, without_cache, rtol=0, atol=8 * HALF_ROUNDING)
    # Given the rounded cache, only single precision is left to differ.
    with_cache = causal_attention(queries[-steps:], cache[0][:cached], cache[1][:cached])
    np.testing.assert_allclose(found, with_cache, rtol=0, atol=1e-5)

    logits = (hidden[-steps:] + found.reshape(steps, -1)) @ saved.unembedding.astype(float)
    chosen = logits[np.arange(steps), tokens[length : cached + 1]]
    np.testing.assert_allclose(chosen, logits.max(-1), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("lengths", "heads", "head_size", "steps"),
    [
        ([37, 5, 120, 1], 4, 64, 16),
        ([1], 1, 1, 1),
        ([1, 1, 1], 2, 256, 6),
        ([2, 33, 4, 31, 32], 7, 33, 3),
        ([900, 3, 1300], 2, 8, 2),  # more tokens than go through the model at once
    ],
    ids=str,
)
def test_numpy_agrees(run_example, tmp_path, lengths, heads, head_size, steps):
    options = ["--heads", heads, "--head-size", head_size, "--steps", steps, "--save", "saved"]
    result = run_example("kv_cache", "--lengths", ",".join(map(str, lengths)), *options)
    assert "verified" in result.stdout
    saved = load(tmp_path / "saved")
    assert saved.lengths.tolist() == lengths
    assert saved.attention.shape == (steps, len(lengths), heads, head_size)
    for sequence, length in enumerate(lengths):
        check_sequence(saved, sequence)
        added = " ".join(map(str, saved.tokens[sequence, length : length + steps]))
        assert f"prompt {sequence}, length {length}: {added}\n" in result.stdout


def test_the_seed_decides_the_result(run_example):
    default = run_example("kv_cache").stdout
    assert "verified" in default
    assert run_example("kv_cache", "--seed", 1).stdout == default
    assert run_example("kv_cache", "--seed", 2).stdout != default


def test_a_mismatch_fails_unless_the_check_is_skipped(run_example):
    strict = ["kv_cache", "--lengths", 3, "--tolerance", 0.001]
    assert "mismatch in sequence 0, step 0" in run_example(*strict, status=1).stderr
    assert "verified" not in run_example(*strict, "--no-verify").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--lengths 4,0", "--lengths takes a number from 1 to 65536, not '0'"),
        ("--lengths 4,,5", "--lengths takes a number"),
        ("--lengths 4 5", "unexpected argument '5'"),
        pytest.param("--lengths " + "1," * 1024 + "1", "1025 prompts", id="batch"),
        ("--head-size 257", "--head-size takes a number from 1 to 256"),
        ("--steps 0", "--steps takes a number"),
        ("--heads 65", "is 4160; the limit is 4096"),
        ("--heads 64 --lengths 65536", "over the limit of 1 GiB"),
    ],
)
def test_impossible_sizes_are_refused(run_example, tmp_path, options, message):
    assert message in run_example("kv_cache", *options.split(), "--save", "saved", status=1).stderr
    assert not (tmp_path / "saved").exists()


def test_a_failed_save_replaces_nothing(run_example, tmp_path):
    (tmp_path / "embedding.npy").write_text("old")
    (tmp_path / "attention.npy").mkdir()
    assert "cannot write" in run_example("kv_cache", "--lengths", 3, "--save", ".", status=1).stderr
    assert (tmp_path / "embedding.npy").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
