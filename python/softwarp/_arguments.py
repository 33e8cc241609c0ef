"""Python's values as the arguments of `softwarp launch`."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Argument = Array | np.generic | int | float | None

# What PTX declares where it does not tell a float from an integer.
_FLOAT_FOR_BITS = {".b32": "f32:", ".b64": "f64:"}


class Buffers:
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


def spell(argument: Argument, parameter_type: str, buffers: Buffers) -> str:
    """`parameter_type` is such as ".f32", or ".b8[16]" for a struct."""
    is_struct = parameter_type.endswith("]")
    if argument is None:
        return "null"
    if isinstance(argument, np.ndarray) and not (is_struct and argument.ndim == 0):
        return buffers.add(np.asarray(argument))
    if not is_struct and isinstance(argument, np.integer | np.bool_ | np.float32 | np.float64):
        argument = argument.item()
    if isinstance(argument, np.generic | np.ndarray):
        return f"bytes:{argument.tobytes().hex()}"
    if isinstance(argument, int):
        return str(int(argument))
    if isinstance(argument, float):
        return _FLOAT_FOR_BITS.get(parameter_type, "") + repr(argument)
    raise TypeError(f"a kernel takes NumPy arrays, numbers and None, not {type(argument).__name__}")
