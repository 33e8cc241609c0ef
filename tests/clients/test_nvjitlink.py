"""What NVIDIA's nvJitLink makes under `softwarp run`, as `softwarp inspect` reads it."""

import re
import subprocess
from pathlib import Path

import pytest

from cuda.bindings import nvjitlink

SOFTWARP = Path(__file__).parents[2] / "build/bin/softwarp"
HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
CALLER = HEAD + ".extern .func callee();\n.visible .entry caller() { call callee; ret; }\n"


def link(*files):
    handle = nvjitlink.create(1, ["-arch=sm_80"])
    try:
        nvjitlink.add_data(handle, nvjitlink.InputType.PTX, CALLER.encode(), len(CALLER), "caller")
        for kind, path in files:
            nvjitlink.add_file(handle, kind, str(path))
        nvjitlink.complete(handle)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(handle))
        nvjitlink.get_linked_cubin(handle, cubin)
        return cubin
    finally:
        nvjitlink.destroy(handle)


def functions_in(cubin):
    ptx = subprocess.check_output([SOFTWARP, "inspect", "--ptx", "/dev/stdin"], input=cubin)
    return re.findall(r"\.visible \.\w+ (\w+)", ptx.decode())


def compile_function(folder, name, option):
    (folder / f"{name}.cu").write_text(f'extern "C" __device__ void {name}() {{}}')
    command = ["nvcc", "-arch=sm_80", "-rdc=true", option, f"{name}.cu"]
    subprocess.run(command, cwd=folder, check=True)


def test_a_library_gives_only_the_members_that_are_needed(tmp_path):
    compile_function(tmp_path, "unused", "-c")
    compile_function(tmp_path, "callee", "-c")
    subprocess.run(["ar", "rc", "lib.a", "unused.o", "callee.o"], cwd=tmp_path, check=True)
    cubin = link((nvjitlink.InputType.LIBRARY, tmp_path / "lib.a"))
    assert functions_in(cubin) == ["caller", "callee"]


def test_machine_code_is_left_out(tmp_path, monkeypatch):
    monkeypatch.delenv("LD_PRELOAD")  # which would make nvcc keep the PTX
    compile_function(tmp_path, "callee", "-cubin")
    assert functions_in(link((nvjitlink.InputType.CUBIN, tmp_path / "callee.cubin"))) == ["caller"]


def test_a_link_that_fails_still_fails():
    with pytest.raises(nvjitlink.nvJitLinkError):
        link()
