"""Finds NVIDIA's files, and exchanges a GPU's arrays with other libraries."""

from typing import Any

import numpy

from . import _core
from ._functions import composes

# As DLPack numbers them.
_GPU = 2
_DEFAULT_STREAM = 1


def find_file(name: str) -> str:
    """The path of libdevice or of a library, from NVIDIA's wheels or a toolkit, or else ""."""
    try:
        from cuda import pathfinder

        if name == "libdevice":
            return str(pathfinder.find_bitcode_lib("device"))
        return pathfinder.load_nvidia_dynamic_lib(name).abs_path or ""
    except (ImportError, RuntimeError):
        return ""


def dlpack_device(array: Any) -> tuple[int, int]:
    return (_GPU, 0) if array.device == "cuda" else numpy.empty(0).__dlpack_device__()


def dlpack(array: Any, /, *, stream: Any = None, dl_device: Any = None, **options: Any) -> Any:
    """The array's work is finished first, so the consumer's stream does not matter."""
    if array.device != "cuda" or (dl_device and dl_device[0] != _GPU):
        return _core.to_numpy(array).__dlpack__(stream=stream, dl_device=dl_device, **options)
    if not (array.flags.writeable or options.get("copy")):
        raise BufferError("a read-only array on a GPU can only be exported as a copy")
    return _core.to_tensor(array.copy() if options.get("copy") else array)


@composes(numpy.from_dlpack)
def _from_dlpack(x: Any, /, *, copy: bool | None = None) -> Any:
    if (
        _core.is_staging()
        or not hasattr(x, "__dlpack_device__")
        or x.__dlpack_device__()[0] != _GPU
    ):
        return NotImplemented
    if type(x) is _core.ndarray:
        array = x[...]
    else:
        is_immutable = type(x).__module__.startswith("jax")
        array = _core.from_tensor(x.__dlpack__(stream=_DEFAULT_STREAM), not is_immutable)
    return array.copy() if copy else array
