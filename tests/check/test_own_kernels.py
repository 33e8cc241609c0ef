"""The project's own kernels raise no alarm, and no barrier of theirs can go unnoticed."""

import re

import numpy as np
import pytest

# Each either checks its own result, or prints it.
PROGRAMS = {
    "kv_cache": "examples/kv_cache --lengths 5,37 --steps 2",
    "lanczos": "examples/lanczos --generate 600 --out /dev/stdout",
    "lj": "examples/lj --lattice 4 --steps 2",
    "tensor_convert": "examples/tensor_convert in.npy out.npy --to nhwc",
}
SEEDS = range(4)


@pytest.fixture(params=PROGRAMS)
def program(request, build, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(2 * 67 * 9 * 11, dtype=np.uint16).reshape(2, 67, 9, 11))
    path, *arguments = PROGRAMS[request.param].split()
    return build / path, arguments


def mutants(binary):
    """The program with each barrier of its PTX in turn made into a comment."""
    for barrier in re.finditer(rb"\bbar\.(warp\.)?sync\s", binary):
        yield binary[: barrier.start()] + b"//" + binary[barrier.start() + 2 :]


def test_no_false_alarm(program, softwarp):
    path, arguments = program
    assert "0 errors, 0 warnings" in softwarp("check", "--leaks", path, *arguments).stderr


def test_each_mutant_that_can_go_wrong_is_reported(program, softwarp, tmp_path):
    path, arguments = program
    mutant, out = tmp_path / "mutant", tmp_path / "out.npy"

    def outcome(executable, seed):
        result = softwarp("run", "--shuffle", seed, executable, *arguments, status=None)
        lines = [line for line in result.stdout.splitlines() if not line.startswith("Loop time")]
        return result.returncode, lines, out.read_bytes() if out.exists() else None

    reported = 0
    for binary in mutants(path.read_bytes()):
        mutant.write_bytes(binary)
        mutant.chmod(0o700)
        if "error: race" in softwarp("check", mutant, *arguments, status=None).stderr:
            reported += 1
        else:
            assert [outcome(mutant, seed) for seed in SEEDS] == [outcome(path, 0)] * len(SEEDS)
    assert reported > 0
