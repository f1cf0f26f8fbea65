"""How a value of each type becomes an argument. src/arguments.c asks once for each type.

No array library is imported here: whoever passes one of its arrays has loaded it already.
"""

import ctypes
import numbers
import operator
import sys
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _core, _torch
from ._array import Array
from ._core import View
from ._errors import Refusal
from ._memory import ON_HOST, REUSE_AT_ONCE, REUSE_UNHELD, REUSE_WHEN_IDLE, DeviceAllocation, DevicePointer
from ._types import BYTES, TYPE_OF_NAME

HOST_IN, HOST_OUT, HOST_INOUT = 1, 2, 3
"""The values of kiln_place."""

_LIBRARIES = {name: name for name in ("numpy", "torch", "cupy", "jax", "numba", "pycuda")}
_LIBRARIES |= {"jaxlib": "jax", "numba_cuda": "numba"}
_DLPACK_CUDA_DEVICES, _LEGACY_STREAM = (2, 13), 1


class Marked:
    """An array that is marked as an input, an output or both."""

    place: int

    def __init__(self, array: Any) -> None:
        self.array = array


class In(Marked):
    """A host array that is copied to the device first, or a device array that the kernel only reads."""

    place = HOST_IN


class Out(Marked):
    """A host array that is copied back afterwards. A checked launch reports the elements left unwritten."""

    place = HOST_OUT


class InOut(Marked):
    """A host array that is copied both ways."""

    place = HOST_INOUT


def _marked(marked: Marked) -> View:
    array = marked.array
    # PyCUDA takes any buffer, and a NumPy scalar as one element.
    if isinstance(array, np.generic):
        array = np.broadcast_to(array, ())
    elif isinstance(array, bytes | bytearray | ctypes.Structure):
        data = np.frombuffer(memoryview(array), np.uint8)
        array = View(data, data.ctypes.data, BYTES, data.shape, None, not data.flags.writeable, ON_HOST)
    view = _core.view_of(array)
    if view is None:
        raise Refusal("argument-type", f"is {type(marked).__name__}({array!r}), which holds no array")
    return mark(view, array, marked.place)


def mark(view: View, array: Any, place: int) -> View:
    """The view of `array` as an input, an output or both. Records are copied back whole, with any hidden fields."""
    if place != HOST_IN and isinstance(array, np.ndarray) and array.dtype.names and isinstance(array.base, np.ndarray):
        shown, held = array.dtype.names, array.base.dtype.names or ()
        if set(shown) < set(held):
            hidden = next(name for name in held if name not in shown)
            raise Refusal(
                "unsupported-strides",
                f"is a view of some fields, and writing it would overwrite `{hidden}` too. Pass an array of its own",
            )
    return view.marked(place)


def _host_view(array: NDArray[Any]) -> View:
    return View(array, array.ctypes.data, array.dtype, array.shape, array.strides, not array.flags.writeable, ON_HOST)


def _from_buffer(buffer: Any) -> View:
    try:
        return _host_view(np.asarray(memoryview(buffer)))
    except TypeError:
        cure = "Convert it with numpy.asarray" if isinstance(buffer, list | tuple) else "Check the arguments' order"
        raise Refusal("argument-type", f"is a {type(buffer).__name__}, not a number or an array. {cure}") from None


def _refuse_mask(_: object) -> NoReturn:
    raise Refusal("argument-type", "has a mask, which a kernel would not see. Pass the data and the mask apart")


def _from_interface(owner: Any, interface: dict[str, Any]) -> View:
    if interface.get("mask") is not None:
        _refuse_mask(owner)
    # The interface has no letter for bfloat16, and calls it two bytes.
    dtype = getattr(owner, "dtype", None)
    strides = interface.get("strides")
    address, is_read_only = interface["data"]
    return View(
        owner,
        address or 0,
        dtype if isinstance(dtype, np.dtype) else interface["typestr"],
        tuple(interface["shape"]),
        None if strides is None else tuple(strides),
        is_read_only,
        stream=interface.get("stream") or 0,
        reuse=_pycuda_reuse(owner) if library_of(type(owner)) == "pycuda" else REUSE_AT_ONCE,
    )


def _from_dlpack(array: Any, is_read_only: bool = False) -> View:
    """The producer is asked to make the default stream wait for its work, so the array counts as being on that."""
    stream = _LEGACY_STREAM if array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES else None
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    return _core.view_from_capsule(capsule, None, None, is_read_only)


def _from_jax(array: Any) -> View:
    if isinstance(array, sys.modules["jax"].core.Tracer):
        raise Refusal("argument-type", "is traced by JAX, and has no memory. Call Kiln outside jit, grad and vmap")
    if array.is_deleted():
        raise Refusal("invalid-argument", "was deleted or donated. Pass an array that still has its memory")
    return _from_dlpack(array, is_read_only=True)


def _from_protocols(value: Any) -> View:
    """The CUDA array interface comes first, as it alone tells the producer's stream."""
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _from_interface(value, interface)
    if hasattr(value, "__dlpack__"):
        return _from_dlpack(value)
    if library_of(type(value)) == "pycuda" and hasattr(value, "__int__"):
        return View(value, int(value), reuse=_pycuda_reuse(value))
    return _from_buffer(value)


def _pycuda_reuse(array: Any) -> int:
    """PyCUDA frees memory only on its context's own thread, so Kiln's must never be the last to hold it."""
    while getattr(array, "base", None) is not None:
        array = array.base
    is_pooled = type(getattr(array, "gpudata", array)).__name__ == "PooledDeviceAllocation"
    return REUSE_UNHELD if is_pooled else REUSE_WHEN_IDLE


def library_of(kind: type) -> str | None:
    """The array library that a type, or one that it derives from, belongs to."""
    for base in kind.__mro__:
        if library := _LIBRARIES.get(base.__module__.partition(".")[0]):
            return library
    return None


def _choose_adapter(kind: type) -> object:
    if issubclass(kind, Array | DevicePointer):
        return operator.attrgetter("_view")
    if issubclass(kind, DeviceAllocation):
        return operator.attrgetter("_pointer._view")
    if issubclass(kind, Marked):
        return _marked
    if issubclass(kind, np.ma.MaskedArray):
        return _refuse_mask
    if issubclass(kind, np.ndarray):
        return _host_view
    if issubclass(kind, np.generic) and (name := np.dtype(kind).name) in TYPE_OF_NAME:
        # bfloat16 has no letter in the buffer protocol.
        return float if name == "bfloat16" else TYPE_OF_NAME[name]
    if issubclass(kind, np.void):
        return np.void.tobytes
    if issubclass(kind, ctypes.Structure | ctypes.Union):
        return bytes
    for abstract, concrete in (numbers.Integral, int), (numbers.Real, float), (numbers.Complex, complex):
        if issubclass(kind, abstract):
            return concrete
    library = library_of(kind)
    if library == "torch" and issubclass(kind, sys.modules["torch"].Tensor):
        return _torch.make_adapter()
    if library == "cupy" and hasattr(kind, "_c_contiguous"):
        return (sys.modules["cupy"].cuda.get_current_stream,)
    if library == "cupy" and hasattr(kind, "ptr"):
        # A pointer, or a texture or surface object, which passes as its 64 bits.
        return lambda pointer: View(pointer, pointer.ptr) if hasattr(pointer, "mem") else np.uint64(pointer.ptr)
    if library == "jax" and hasattr(kind, "__dlpack__"):
        return _from_jax
    return _from_protocols


class _Adapters(dict[type, object]):
    def __missing__(self, kind: type) -> object:
        return self.setdefault(kind, _choose_adapter(kind))


adapters = _Adapters()


def by_value(array: Any) -> object:
    """A host array for a parameter that is no pointer: its one number, or as in PyCUDA its bytes."""
    array = np.asarray(array)
    return array[()] if array.ndim == 0 else array.tobytes()
