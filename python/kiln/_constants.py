"""The value of a contract's `constant`, which goes to the library as bytes on the host."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _memory
from ._adapters import Marked
from ._array import Array
from ._core import View
from ._errors import Refusal
from ._types import NAME_OF_TYPE, numpy_dtype


@dataclass(frozen=True, slots=True)
class Constant:
    view: View
    """Its type and shape with no data, from which sizes may follow."""
    data: bytes | NDArray[Any]
    """An array for Python's own numbers, which have no type until the contract gives one."""

    def to_bytes(self, dtype: str | None) -> bytes:
        """`dtype` is the variable's, or None where that is a struct or is not known. Numbers may be wrong for those."""
        if isinstance(self.data, bytes) and (dtype or self.view.type == _core.STRUCT):
            return self.data
        if not dtype or isinstance(self.data, bytes):
            raise Refusal(
                "argument-type",
                "has no type of number that the source's own file declares. State it in the contract, as in "
                "`constant float scale`, or for a struct give a structured array",
            )
        return _converted(self.data, numpy_dtype(dtype)).tobytes()


def read(value: Any) -> Constant:
    """From numbers, lists of them, or anyone's array."""
    value = value.array if isinstance(value, Marked) else value
    if not hasattr(value, "dtype"):
        numbers = np.array(value, object)
        return Constant(View(None, 0, None, numbers.shape), numbers)
    view = _core.view_of(value)
    if view is None or isinstance(value, np.ndarray | Array):
        host = np.asarray(value)
        return Constant(View(None, 0, host.dtype, host.shape), host.tobytes())
    if not _memory.is_dense(view):
        raise Refusal("unsupported-strides", "is a view that is not in C order. Pass a contiguous copy")
    shape = view.shape or ()
    size = math.prod(shape) * view.element_size
    if view.device == _memory.ON_HOST:
        data = ctypes.string_at(view.address, size)
    else:
        copied = np.empty(size, np.uint8)
        _memory.copy(copied, value, to_host=True)
        data = copied.tobytes()
    return Constant(View(None, 0, NAME_OF_TYPE.get(view.type, f"V{view.element_size}"), shape), data)


def _converted(numbers: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """As for a scalar argument: a float may be rounded, and any other change of value is refused."""
    try:
        with np.errstate(over="ignore"):
            converted = numbers.astype(dtype)
        if dtype.kind in "biu":
            is_kept = converted.astype(object) == numbers
        else:
            is_kept = np.isfinite(converted) | ~np.isfinite(numbers.astype(np.complex128))
        if np.all(is_kept):
            return converted
    except (TypeError, ValueError, OverflowError):
        pass
    raise Refusal("argument-type", f"holds {dtype}, and was given a value that does not fit in one. Check the values")
