"""One call of a template: Python's arguments, bound to the contract's names."""

import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _constants, _core, _outputs
from ._adapters import HOST_IN, HOST_INOUT, HOST_OUT, Marked, by_value, library_of, mark
from ._context import Context
from ._core import View
from ._errors import Refusal, error
from ._memory import ON_HOST
from ._types import NAME_OF_TYPE, TYPE_OF_NAME

_SCALAR, _IN, _OUT, _INOUT, _CONSTANT = range(5)
"""The values of kiln_role."""
_PLACES = {_IN: HOST_IN, _OUT: HOST_OUT, _INOUT: HOST_INOUT}
LANE_OF_COMPLEX = {TYPE_OF_NAME[f"complex{2 * bits}"]: TYPE_OF_NAME[f"float{bits}"] for bits in (32, 64)}
_ALIGNED = 256
"""Stands for the address of memory that is yet to be allocated."""


@dataclass(frozen=True, slots=True)
class Operand:
    name: str
    role: int
    is_optional: bool
    is_list: bool
    type_param: str | None
    type: int
    element_size: int
    shape: tuple[int, ...] | None


class Integers(bytes):
    """The int64 items of a contract's `list`. The library takes plain bytes for a struct."""


def packed(name: str, value: Any) -> Integers:
    """A contract's `list` as the library takes it, from one integer or several."""
    if isinstance(value, Integers):
        return value
    try:
        return Integers(np.array([operator.index(item) for item in np.atleast_1d(value)], np.int64).tobytes())
    except (TypeError, ValueError, OverflowError):
        raise error("argument-type", f"`{name}` is a list of integers, and was given {value!r}") from None


class Signature:
    """What a contract takes."""

    def __init__(self, handle: _core.Handle, defined: set[str], indices: tuple[str, ...]) -> None:
        info = _core.template_info(handle)
        self.name: str = info["name"]
        self.reference: str | None = info["reference"]
        self.operands = {fields["name"]: Operand(**fields) for fields in info["operands"]}
        self.order = [name for name, operand in self.operands.items() if operand.role != _CONSTANT]
        self.constants = self.operands.keys() - self.order
        self.lists = [name for name, operand in self.operands.items() if operand.is_list]
        self.outputs = {name: operand.is_optional for name, operand in self.operands.items() if operand.role == _OUT}
        typed = [each for each in self.operands.values() if each.type_param and each.type_param not in defined]
        self.typed = sorted(typed, key=lambda operand: operand.role == _OUT)
        """Those whose type is a `param` that the caller left to the arrays, the inputs first."""
        self.indices = indices
        """The outputs that are known to hold positions in the call's arrays."""

    def by_name(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        if len(args) > len(self.order):
            usage = f"{self.name}({', '.join(self.order)})"
            raise error(
                "argument-count", f"{usage} takes {len(self.order)} arguments at most, and was given {len(args)}"
            )
        given = dict(zip(self.order, args, strict=False))
        if twice := given.keys() & keywords.keys():
            raise error(
                "argument-count",
                f"`{min(twice)}` is given twice. In order, {self.name} takes {', '.join(self.order)}. Name each one",
            )
        return given | keywords

    def pack_lists(self, given: dict[str, Any]) -> tuple[bytes, ...]:
        """Replaces each list that is given with its bytes, and returns those."""
        lists = {name: packed(name, given[name]) for name in self.lists if given.get(name) is not None}
        given.update(lists)
        return tuple(lists.values())

    def lacking(self, given: dict[str, Any]) -> list[str]:
        """The outputs to allocate."""
        return [
            name
            for name, is_optional in self.outputs.items()
            if (value := given.get(name)) is True or (value is None and not is_optional)
        ]

    def results(self, arrays: dict[str, Any]) -> Any:
        """The one output, or a tuple of several in the contract's order."""
        found = [array for name in self.outputs if (array := arrays.get(name)) is not None]
        return found[0] if len(found) == 1 else tuple(found) or None


class Call:
    """`values` is what the library is given: numbers, and a view for each array."""

    def __init__(self, signature: Signature, given: dict[str, Any]) -> None:
        self.signature = signature
        self.values: dict[str, Any] = {}
        self.arrays: dict[str, Any] = {}
        self.constants: dict[str, _constants.Constant] = {}
        self.makers: dict[str, _outputs.Maker] = {}
        self.is_plain = True
        """Whether later calls of this kind can skip binding, and only make their outputs as this one did."""
        self.like: Any = None
        self.device = ON_HOST
        self.stream = 0
        for name, value in given.items():
            try:
                self._take(name, value)
            except Refusal as refusal:
                refusal.name(f"`{name}` of {signature.name}")
                raise
        self.lacking = signature.lacking(given)

    def _take(self, name: str, value: Any) -> None:
        operand = self.signature.operands.get(name)
        if operand is None:
            self.values[name] = 0  # for the library to refuse, with the names that there are
        elif value is None or (value is True and operand.role == _OUT):
            pass
        elif value is False and operand.role == _OUT and operand.is_optional:
            self.is_plain = False
        elif operand.is_list:
            self.values[name] = packed(name, value)
        elif operand.role == _SCALAR:
            self.is_plain &= not isinstance(value, np.ndarray)
            self.values[name] = by_value(value) if isinstance(value, np.ndarray) else value
        elif operand.role == _CONSTANT:
            self.add_constant(name, _constants.read(value))
        else:
            self.add_array(operand, value)

    def add_constant(self, name: str, constant: _constants.Constant) -> None:
        self.constants[name], self.values[name], self.is_plain = constant, constant.view, False

    def add_array(self, operand: Operand, array: Any) -> None:
        place = _PLACES[operand.role]
        if isinstance(array, Marked):
            array, place, self.is_plain = array.array, array.place, False
        # It is copied to the device in any case.
        is_gathered = operand.role == _IN and type(array) is np.ndarray and not array.flags.c_contiguous
        view = _core.view_of(np.ascontiguousarray(array) if is_gathered else array)
        if view is None:
            self.values[operand.name], self.is_plain = array, False
            return
        self.arrays[operand.name] = array
        device = view.device
        self.is_plain &= device != ON_HOST and view.type != _core.STRUCT
        if device == ON_HOST:
            self.values[operand.name] = mark(view, array, place)
            self.like = array if self.like is None else self.like
            return
        self.values[operand.name] = view
        if device >= 0 and self.device >= 0 and device != self.device:
            raise Refusal("not-device-memory", f"is on device {device}, and another array is on device {self.device}")
        if self.device == ON_HOST:
            self.like = array
        self.device, self.stream = max(device, self.device), self.stream or view.stream

    def types(self) -> tuple[str, ...]:
        """A define for each type `param` whose arrays hold something other than its default."""
        found: dict[str | None, str | None] = {}
        for operand in self.signature.typed:
            view = self.values.get(operand.name)
            if operand.type_param in found or not isinstance(view, View) or not view.type:
                continue
            if view.type == _core.STRUCT and operand.type in NAME_OF_TYPE:
                raise error(
                    "argument-type",
                    f"`{operand.name}` has elements of {view.element_size} bytes that name no type of CUDA C++. "
                    f"Say what they are with defines={{'{operand.type_param}': ...}}",
                )
            is_default = view.type in (operand.type, _core.STRUCT)
            found[operand.type_param] = None if is_default else f"{operand.type_param}={_core.type_name(view.type)}"
        return tuple(filter(None, found.values()))

    def prepare(self, handle: _core.Handle) -> dict[str, Any]:
        """The variant's info. An optional output that is yet to be allocated is passed as a made-up address."""
        optional = (name for name in self.lacking if self.signature.operands[name].is_optional)
        return _core.template_prepare(handle, self.values | {name: View(None, _ALIGNED) for name in optional})

    def _twin(self, output: dict[str, Any]) -> str | None:
        for name in self.arrays:
            view, param = self.values[name], self.signature.operands[name].type_param
            is_record = view.type == _core.STRUCT and param == output["type_param"]
            is_alike = is_record or output["type"] in (view.type, LANE_OF_COMPLEX.get(view.type))
            if is_alike and view.element_size == output["element_size"]:
                return name
        return None

    def allocate(self, variant: dict[str, Any], context: Context) -> None:
        operands, like = {fields["name"]: fields for fields in variant["operands"]}, self.like
        for name in self.lacking:
            output = _outputs.describe(self.signature.name, operands[name], self._twin(operands[name]))
            self.makers[name] = _outputs.maker(output, like, output.twin and self.arrays[output.twin], context)
        for name, make in self.makers.items():
            self.add_array(self.signature.operands[name], make(like))
        self.like = like
        self.is_plain &= library_of(type(like)) != "jax"

    def constant_bytes(self, variant: dict[str, Any]) -> dict[str, bytes]:
        types = {fields["name"]: NAME_OF_TYPE.get(fields["type"]) for fields in variant["operands"]}
        found = {}
        for name, constant in self.constants.items():
            try:
                found[name] = constant.to_bytes(types[name])
            except Refusal as refusal:
                refusal.name(f"`{name}` of {self.signature.name}")
                raise
        return found

    def results(self, stream: int) -> Any:
        if library_of(type(self.like)) == "jax":
            is_short = all(math.prod(self.values[name].shape or ()) <= 2**31 for name in self.arrays)
            for name in self.makers:
                may_narrow = is_short and name in self.signature.indices
                self.arrays[name] = _outputs.to_jax(self.arrays[name], stream, may_narrow)
        return self.signature.results(self.arrays)
