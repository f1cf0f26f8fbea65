"""A template's outputs, allocated in the caller's kind of array."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from . import _core
from ._adapters import library_of
from ._array import Array
from ._context import Context
from ._errors import error
from ._types import NAME_OF_TYPE, numpy_dtype


@dataclass(frozen=True)
class Output:
    """What to allocate."""

    shape: tuple[int, ...]
    dtype: str
    """NumPy's name; for a struct, that of its bytes."""
    twin: str | None
    """An argument of the same elements, whose dtype may say more, such as a struct's fields."""


def describe(template: str, operand: dict[str, Any], twin: str | None) -> Output:
    shape, size = operand["shape"], operand["element_size"]
    if shape is None or min(shape, default=0) < 0 or size == 0:
        what = "the shape" if size else "the type"
        raise error(
            "shape-mismatch",
            f"{what} of `{operand['name']}` does not follow from the other arguments of {template}. "
            "Give the inputs or all the sizes, or allocate it yourself",
        )
    if twin or operand["type"] not in NAME_OF_TYPE:
        return Output(shape, NAME_OF_TYPE.get(operand["type"], f"V{size}"), twin)
    # A vector, such as float4, has its lanes as one more axis.
    lanes = size // _core.type_size(operand["type"])
    return Output((*shape, lanes) if lanes > 1 else shape, NAME_OF_TYPE[operand["type"]], None)


Maker = Callable[[Any], Any]
"""Allocates an output, given the call's `like`."""


def maker(output: Output, like: Any, twin: Any, context: Context) -> Maker:
    """For arrays of the same library as `like`, or else kiln.Arrays. `twin` is the array that the output names."""
    library, shape = library_of(type(like)), output.shape
    dtype = getattr(twin, "dtype", None)
    if library == "torch":
        torch = sys.modules["torch"]
        if not isinstance(dtype, torch.dtype) and output.dtype.startswith("V"):
            shape, dtype = (*shape, int(output.dtype[1:])), torch.uint8  # torch has no records
        elif not isinstance(dtype, torch.dtype):
            dtype = getattr(torch, output.dtype)
        return lambda like: torch.empty(shape, dtype=dtype, device=like.device)
    element = dtype if isinstance(dtype, np.dtype) else numpy_dtype(output.dtype)
    if library == "cupy":
        return functools.partial(_cupy_empty, shape, element)
    if library == "numpy":
        return lambda like: np.empty(shape, element)
    if library == "numba":
        return lambda like: import_module("numba.cuda").device_array(shape, element, stream=like.stream)
    if library == "pycuda":
        return lambda like: import_module("pycuda.gpuarray").empty(shape, element)
    return lambda like: Array(shape, element, context=context)


def _cupy_empty(shape: tuple[int, ...], dtype: np.dtype[Any], like: Any) -> Any:
    with like.device:
        return sys.modules["cupy"].empty(shape, dtype)


def dtype_for(like: Any, dtype: type[np.generic]) -> Any:
    """A type of 64 bits as `like`'s library has it. JAX has one of 32 in its place, unless jax_enable_x64 is set."""
    return sys.modules["jax"].dtypes.canonicalize_dtype(dtype) if library_of(type(like)) == "jax" else dtype


def to_jax(array: Array, stream: int, may_narrow: bool) -> Any:
    """JAX's arrays are immutable, so an output is handed to JAX only after the launch that fills it is queued."""
    _core.stream_wait_stream(array.context._handle, 0, stream)
    if sys.modules["jax"].dtypes.canonicalize_dtype(array.dtype) != array.dtype and not may_narrow:
        raise error("argument-type", f"an output holds {array.dtype}, which JAX would narrow. Set jax_enable_x64")
    if sys.modules["jax"].default_backend() == "cpu":
        return import_module("jax.numpy").asarray(array.get())
    return import_module("jax.dlpack").from_dlpack(array)
