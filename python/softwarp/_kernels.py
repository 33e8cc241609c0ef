"""Kernels on NumPy arrays. Each launch is a `softwarp launch`, so no fault outlasts it."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from softwarp._command import run_command
from softwarp._errors import DefectError, Error, KernelFault

Array = npt.NDArray[Any]
Argument = Array | np.generic | int | float | None
Extent = int | Sequence[int]


class _Buffers:
    """The arrays of one launch, as files of bytes in a folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._arrays: dict[str, Array] = {}

    def add(self, array: Array) -> str:
        """Returns the argument that stands for it."""
        if array.dtype.hasobject or not array.dtype.isnative:
            raise TypeError(f"a kernel cannot read an array of {array.dtype}")
        for name, other in self._arrays.items():
            if other.__array_interface__ == array.__array_interface__:
                return f"same:{name}"
            if np.shares_memory(array, other):
                raise ValueError("two arrays overlap; pass one, and an offset")
        name = f"array{len(self._arrays)}"
        self._arrays[name] = array
        np.save(self._folder / name, np.frombuffer(array.tobytes(), np.uint8))
        return f"{name}.npy:name={name}:out={name}.npy"

    def copy_back(self) -> None:
        changes = []
        for name, array in self._arrays.items():
            data = np.load(self._folder / f"{name}.npy").tobytes()
            if data == array.tobytes():
                continue
            if not array.flags.writeable:
                raise ValueError("the kernel wrote to a read-only array")
            changes.append((array, np.frombuffer(data, array.dtype).reshape(array.shape)))
        for array, values in changes:
            np.copyto(array, values)


def _spell(argument: Argument, buffers: _Buffers) -> str:
    if argument is None:
        return "null"
    if isinstance(argument, np.ndarray):
        return buffers.add(argument)
    if isinstance(argument, np.generic):
        return f"bytes:{argument.tobytes().hex()}"
    if isinstance(argument, int):
        return str(int(argument))
    if isinstance(argument, float):
        return repr(argument)
    raise TypeError(f"a kernel takes NumPy arrays, numbers and None, not {type(argument).__name__}")


def _spell_extent(extent: Extent) -> str:
    return ",".join(str(size) for size in np.atleast_1d(extent))


def _file_of(source: Path | str, folder: Path) -> str:
    """Its name for a command that runs in `folder`."""
    if isinstance(source, Path):
        return str(source)
    (folder / "text.ptx").write_text(source, encoding="utf-8")
    return "text.ptx"


@dataclass(frozen=True, repr=False)
class Kernel:
    name: str
    _source: Path | str

    def __repr__(self) -> str:
        return f"<softwarp.Kernel {self.name}>"

    def __call__(
        self,
        *arguments: Argument,
        grid: Extent,
        block: Extent,
        shared: int = 0,
        check: bool = False,
    ) -> None:
        """Launches it and waits. Arrays change in place, unless this raises.

        Raises KernelFault, or with `check` DefectError, if the kernel is at fault, and Error if it
        cannot be launched.
        """
        with tempfile.TemporaryDirectory(prefix="softwarp-") as name:
            folder = Path(name)
            buffers = _Buffers(folder)
            result = run_command(
                "launch",
                f"--grid={_spell_extent(grid)}",
                f"--block={_spell_extent(block)}",
                f"--shared={shared}",
                *(["--check", "--json=findings.json"] if check else []),
                "--",
                _file_of(self._source, folder),
                self.name,
                *[_spell(argument, buffers) for argument in arguments],
                folder=folder,
            )
            sys.stdout.write(result.stdout)  # of the kernel's printf
            report = folder / "findings.json"
            findings = json.loads(report.read_bytes())["findings"] if report.exists() else []
            if any(finding["severity"] == "error" for finding in findings):
                raise DefectError(result.stderr.strip(), findings)
            if result.returncode != 0:
                raise KernelFault(result.stderr.strip())
            if findings or not check:
                sys.stderr.write(result.stderr)
            buffers.copy_back()


class Module:
    """Kernels by name: `module["saxpy"]`. A C++ kernel needs its signature only if overloaded."""

    def __init__(self, source: Path | str) -> None:
        self._source = source
        with tempfile.TemporaryDirectory(prefix="softwarp-") as name:
            folder = Path(name)
            text = run_command("inspect", "--json", _file_of(source, folder), folder=folder).stdout
        self._demangled: dict[str, str] = {
            kernel["name"]: kernel["demangled"]
            for module in json.loads(text)["modules"]
            for kernel in module["kernels"]
        }

    @property
    def kernels(self) -> list[str]:
        return list(self._demangled.values())

    def __getitem__(self, name: str) -> Kernel:
        found = [
            mangled
            for mangled, whole in self._demangled.items()
            if name in (mangled, whole) or whole.removeprefix("void ").startswith(f"{name}(")
        ]
        if len(found) != 1:
            raise KeyError(f"{name!r} must name one of {self.kernels}")
        return Kernel(found[0], self._source)


def load(path_or_text: str | os.PathLike[str]) -> Module:
    """From PTX text, which has several lines, or any file that `softwarp inspect` reads."""
    if isinstance(path_or_text, str) and "\n" in path_or_text:
        return Module(path_or_text)
    path = Path(path_or_text).absolute()
    if not path.exists():
        raise Error(f"there is no file {path}")
    return Module(path)
