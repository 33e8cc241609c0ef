"""Does for a running process what `softwarp run` does for a new one."""

import ctypes
import os
from pathlib import Path

from softwarp._command import command_path, run_command
from softwarp._errors import Error

_PRELOAD = "libsoftwarp_preload.so"

# Once loaded, these have settled on a driver or on machine code.
_TOO_LATE = ("libcuda.so", "libcudart", "libnvJitLink")


def _loaded_files() -> set[str]:
    return {
        line.rpartition(b"/")[2].decode(errors="replace")
        for line in Path("/proc/self/maps").read_bytes().splitlines()
    }


def activate(**options: str | int) -> None:
    """Makes CUDA code in this process, and in its children, run on softwarp.

    Call it before importing a package for the GPU. `options` are those of `softwarp run` that take
    a value, such as `threads=2`. Without any, it does nothing where softwarp is already active.
    """
    loaded = _loaded_files()
    if _PRELOAD in loaded and not options:
        return
    for name in loaded:
        if name.startswith(_TOO_LATE):
            raise Error(f"{name} is already loaded; restart, and call softwarp.activate() first")

    flags = [f"--{name}={value}" for name, value in options.items()]
    for variable in run_command("run", *flags, "env", "-0").stdout.split("\0")[:-1]:
        name, _, value = variable.partition("=")
        if name not in os.environ or name.startswith(("LD_", "SOFTWARP_", "ASAN_")):
            os.environ[name] = value

    # The loader read its path at the start, but finds what is already loaded by its name.
    folder = Path(command_path()).resolve().parents[1] / "lib/softwarp"
    ctypes.CDLL(str(folder / _PRELOAD), ctypes.RTLD_GLOBAL)
    ctypes.CDLL(str(folder / "libcuda.so.1"))
