#!/usr/bin/env python3
"""Times `softwarp diff` on made-up modules, against `softwarp inspect` on both sides."""

import argparse
import random
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
OPCODES = ["add.s32", "sub.s32", "mul.lo.s32", "xor.b32", "and.b32", "min.u32"]

# Takes a number of instructions, and whether to make the second side.
Case = Callable[[int, bool], str]


def kernel(name: str, body: list[str], second: bool) -> str:
    text = "\n".join(
        [
            f".visible .entry {name}(.param .u64 data) {{",
            f".reg .b32 %r<{len(body) + 1}>; .reg .b64 %at; .reg .pred %p;",
            "ld.param.u64 %at, [data]; mov.u32 %r0, %tid.x; setp.eq.u32 %p, %r0, 0;",
            *body,
            "ret; }\n",
        ]
    )
    return text.replace("%r", "%v") if second else text


def mixed(size: int, seed: int, edit_every: int = 0) -> list[str]:
    rng = random.Random(seed)
    body = []
    for at in range(1, size + 1):
        a, b = (f"%r{max(0, at - rng.randint(1, 12))}" for _ in range(2))
        opcode, offset = rng.choice(OPCODES), 4 * rng.randrange(256)
        if edit_every and at % edit_every == edit_every // 2:
            body.append(f"not.b32 %r{at}, {a}; bar.sync 0;")
        elif at % 16 == 0:
            body.append(f"atom.global.add.u32 %r{at}, [%at+{offset}], {a};")
        else:
            body.append(f"{opcode} %r{at}, {a}, {b};")
    return body


def many_kernels(size: int, second: bool) -> str:
    bodies = (mixed(100, seed, 100 * (second and seed % 10 == 0)) for seed in range(size // 100))
    return "".join(kernel(f"k{at}", body, second) for at, body in enumerate(bodies))


def many_renamed_kernels(size: int, second: bool) -> str:
    seeds = random.Random(second).sample(range(size // 25), size // 25)
    name = "new" if second else "old"
    bodies = (mixed(25, seed, 25 * second) for seed in seeds)
    return "".join(kernel(f"{name}{at}", body, second) for at, body in enumerate(bodies))


def one_kernel(size: int, second: bool) -> str:
    return kernel("k", mixed(size, 0, 1000 * second), second)


def unrelated_kernels(size: int, second: bool) -> str:
    return kernel("k", mixed(size, second), second)


def all_alike(size: int, second: bool) -> str:
    return kernel("k", ["add.s32 %r0, %r0, 1;"] * (size - 3 * second), second)


def many_blocks(size: int, second: bool) -> str:
    body = []
    for at in range(size // 3):
        step = 2 if second and at % 500 == 250 else 1
        body += [f"@%p bra L{at};", f"add.s32 %r{at}, %r{at}, {step};"]
        body.append(f"L{at}: xor.b32 %r{at + 1}, %r{at}, %r0;")
    return kernel("k", body, second)


CASES: list[Case] = [
    many_kernels,
    many_renamed_kernels,
    one_kernel,
    unrelated_kernels,
    all_alike,
    many_blocks,
]


def run(command: list[str], repeats: int) -> tuple[float, str]:
    """The least processor time, and the last line of output."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    times = []
    for _ in range(repeats):
        before = used()
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        times.append(used() - before)
        if result.returncode not in (0, 1):
            raise SystemExit(result.stderr or f"{command} ended with {result.returncode}")
    return min(times), result.stdout.splitlines()[-1]


def measure(softwarp: str, case: Case, size: int, repeats: int) -> tuple[float, float, str]:
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/a.ptx", f"{folder}/b.ptx"]
        for file, second in zip(files, (False, True), strict=True):
            Path(file).write_text(HEAD + case(size, second))
        inspect = sum(run([softwarp, "inspect", file], repeats)[0] for file in files)
        return inspect, *run([softwarp, "diff", *files], repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("softwarp", help="the program, such as build/bin/softwarp")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="cases whose names have this")
    options = parser.parse_args()

    print(f"{'case':<21}{'size':>10}{'inspect':>9}{'diff':>8}{'ratio':>7}{'growth':>8}  result")
    for case in (case for case in CASES if options.only in case.__name__):
        previous = 0.0
        for size in options.sizes:
            inspect, diff, result = measure(options.softwarp, case, size, options.repeats)
            growth = f"{diff / previous:.1f}" if previous else ""
            figures = f"{inspect:>8.2f}s{diff:>7.2f}s{diff / inspect:>7.1f}{growth:>8}"
            print(f"{case.__name__:<21}{size:>10,}{figures}  {result}", flush=True)
            previous = diff


if __name__ == "__main__":
    main()
