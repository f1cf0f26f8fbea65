"""Specialise, compile, cache, tune and launch CUDA kernels, on anyone's arrays."""

from . import _adapters, _call, _context, _core, _errors, _torch, _types
from ._adapters import In, InOut, Out
from ._array import Array, empty, empty_like, to_gpu, zeros, zeros_like
from ._builtins import all_pairs, findmax, findmin, iota, matrix_transpose, pair_sum, prod, reduce, sum, transpose
from ._context import Context, DeviceInfo, Event, Stream, current_context, synchronize
from ._errors import Error, Finding, KilnWarning
from ._module import Function, Module, SourceModule
from ._prebuild import Prebuilt, prebuild
from ._template import Template, Variant
from ._tuning import Candidate, Sample, TuneResult

__version__ = _core.version
__all__ = [
    "Array",
    "Candidate",
    "Context",
    "DeviceInfo",
    "Error",
    "Event",
    "Finding",
    "Function",
    "In",
    "InOut",
    "KilnWarning",
    "Module",
    "Out",
    "Prebuilt",
    "Sample",
    "SourceModule",
    "Stream",
    "Template",
    "TuneResult",
    "Variant",
    "all_pairs",
    "current_context",
    "empty",
    "empty_like",
    "findmax",
    "findmin",
    "iota",
    "matrix_transpose",
    "pair_sum",
    "prebuild",
    "prod",
    "reduce",
    "sum",
    "synchronize",
    "to_gpu",
    "transpose",
    "zeros",
    "zeros_like",
]

_core.configure(
    _errors.make_error,
    _errors.Refusal,
    _errors.warn,
    _adapters.adapters,
    _types.elements,
    _context.stream_handle,
    _context.watch,
    _torch.stream_to_record,
    _call.Integers,
)
