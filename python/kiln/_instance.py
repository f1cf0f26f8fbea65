"""One of the library's templates behind a Template, and the values that its variables have yet to get."""

from dataclasses import dataclass, field

import numpy as np

from . import _core
from ._call import Signature
from ._constants import Constant
from ._context import Context
from ._errors import Error, error
from ._types import NAME_OF_TYPE


@dataclass(frozen=True, slots=True)
class Write:
    data: bytes
    param: str | None = None
    """The open type `param` that the variable is declared with, which `dtype` must then be."""
    dtype: str = ""


@dataclass(slots=True)
class Backlog:
    """What a Template's variables were given, and an instance has not got. The writes came after the constants."""

    constants: dict[str, Constant] = field(default_factory=dict)
    writes: dict[str, tuple[Write, ...]] = field(default_factory=dict)

    def add_constant(self, name: str, constant: Constant) -> None:
        self.constants[name] = constant
        self.writes.pop(name, None)

    def add_write(self, name: str, write: Write) -> None:
        """Of the earlier writes, only the longer ones still matter."""
        longer = (earlier for earlier in self.writes.get(name, ()) if len(earlier.data) > len(write.data))
        self.writes[name] = *longer, write

    def copy(self) -> "Backlog":
        return Backlog(dict(self.constants), dict(self.writes))


@dataclass(slots=True)
class Instance:
    """The library's template for one device and one set of types."""

    handle: _core.Handle
    context: Context
    types: tuple[str, ...]
    backlog: Backlog
    _constant_sizes: dict[str, int] = field(default_factory=dict)

    def set_constant(self, name: str, data: bytes) -> None:
        _core.template_set_constant(self.handle, name, data)
        self._constant_sizes[name] = len(data)

    def flush(self, signature: Signature, stream: int) -> None:
        """Makes the backlog's writes. With open types, one that fails stays there, so that no call runs without it."""
        while self.backlog.writes:
            name, writes = self.backlog.writes.popitem()
            for write in writes:
                try:
                    self._check_type(name, write)
                    if name in signature.constants:
                        self._overlay_constant(name, write.data, stream)
                    else:
                        _core.template_write(self.handle, stream, name, write.data)
                except Error as failure:
                    if write is not writes[-1] and failure.id in ("argument-type", "buffer-too-small"):
                        continue  # it was for another type, and a later write has taken its place
                    if signature.typed and failure.id != "unknown-variable":
                        self.backlog.writes.setdefault(name, writes)
                    raise

    def _check_type(self, name: str, write: Write) -> None:
        if not write.param:
            return
        operands = _core.template_info(self.handle)["operands"]
        held = NAME_OF_TYPE.get(next(each["type"] for each in operands if each["type_param"] == write.param))
        if held != write.dtype:
            raise error(
                "argument-type",
                f"`{name}` holds {held} for this call, and was written as {write.dtype}. Write it again",
            )

    def _overlay_constant(self, name: str, data: bytes, stream: int) -> None:
        """A constant is set whole, so a short write is laid over what it holds."""
        held = np.empty(self._constant_sizes.get(name, 0), np.uint8)
        if held.size > len(data):
            _core.template_read(self.handle, stream, name, held.ctypes.data, held.size)
        self.set_constant(name, data + held[len(data) :].tobytes())
