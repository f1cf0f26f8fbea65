"""Templates: source with a contract."""

import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._adapters import In
from ._array import Shape, shape_tuple
from ._call import LANE_OF_COMPLEX, Call, Operand, Signature
from ._context import Context, current_context, stream_handle, templates
from ._errors import Error, error
from ._instance import Backlog, Instance, Write
from ._memory import host_bytes
from ._outputs import Maker
from ._tuning import Candidate, TuneResult, make_result, progress_callback
from ._types import (
    NAME_OF_TYPE,
    TYPE_OF_NAME,
    Check,
    Defines,
    FilePath,
    Link,
    as_seen_from,
    check_setting,
    config_dict,
    define_list,
    header_list,
    link_list,
    numpy_dtype,
    size_list,
    source_bytes,
    string_list,
    switch_setting,
    texts_by_name,
    tuning_setting,
    working_folder,
)

_MOST_ROUTES = 1024
_SEARCH_SETTINGS = (
    *("candidates", "seconds", "timeout", "strategy", "seed"),
    *("isolate", "worker", "all_devices", "cold_l2", "restart", "sizes"),
)


@dataclass(frozen=True)
class Variant:
    """What serves a call."""

    section: str
    config: dict[str, int | str]
    basis: str
    """Why it was chosen: "default", "pinned", "record", "nearest" or "searching"."""
    origin: str | None
    """Where its code came from, as `Module.origin`. None for a call with nothing to do."""
    shapes: dict[str, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class _Route:
    """How a kind of call was served, so that the next is bound with no more work."""

    instance: tuple[Context, tuple[str, ...]]
    makers: dict[str, Maker]
    like: str
    """The argument whose kind the outputs have."""


def _contents(path: str) -> bytes | None:
    return Path(path).read_bytes() if os.path.isfile(path) else None


class Template:
    """From `source`, a `path` or the name of a `builtin`, with the other fields of kiln_template_desc.

    Call it with its arguments by name, and it returns its outputs. Those left out are allocated in the kind of array
    that was passed, or that `like` is. A type `param` that `defines` leaves open follows the arrays.
    """

    def __init__(
        self,
        source: str | None = None,
        *,
        path: FilePath | None = None,
        builtin: str | None = None,
        name: str | None = None,
        contract: str | None = None,
        contract_path: FilePath | None = None,
        defines: Defines | None = None,
        include_dirs: Iterable[FilePath] | None = None,
        options: Iterable[str] | None = None,
        link: Link | None = None,
        lto: bool = False,
        headers: Mapping[str, str] | None = None,
        check: Check = None,
        tuning: str | None = None,
        tag: str | None = None,
        tune_candidates: int | None = None,
        tune_seconds: float | None = None,
        context: Context | None = None,
    ) -> None:
        self._defines, linked = define_list(defines), link_list(link)
        self._settings = {
            "source": source_bytes(source),
            "path": path,
            "builtin": builtin,
            "name": name,
            "contract": contract,
            "contract_path": contract_path,
            "include_dirs": string_list(include_dirs),
            "options": string_list(options),
            "link": linked,
            "lto": lto,
            "headers": header_list(headers),
            "check": check_setting(check),
            "tuning": tuning_setting(tuning),
            "tag": tag,
            "tune_candidates": tune_candidates,
            "tune_seconds": tune_seconds,
        }
        self._source = texts_by_name(name, source, headers) | texts_by_name("contract", contract, None)
        self._folder = working_folder()
        self.context = context or current_context()
        self._instances: dict[tuple[Context, tuple[str, ...]], Instance] = {}
        self._routes: dict[object, _Route] = {}
        self._first_backlog = Backlog()  # what a new instance starts with
        self._declarations: dict[str, Operand] = {}
        self._files: dict[str, bytes | None] = {}
        self._pin: list[str] | None = None
        self._latest: tuple[Context, tuple[str, ...]] = self.context, ()
        defined = {define.partition("=")[0] for define in self._defines}
        indices = ("index",) if builtin in ("findmin", "reduce") else ()
        first = self._instance(*self._latest).handle
        self._signature = Signature(first, defined, indices)
        if not builtin:
            named = *_core.template_info(first)["files"], contract_path, *(name for name, code in linked if not code)
            paths = (os.path.join(self._folder, each) for each in named if each and each not in self._source)
            self._files = {file: _contents(file) for file in paths}
        self.name = self._signature.name
        # A constant's value is the template's, so no other thread may set it before the call that gave it is queued.
        has_constants = bool(self._signature.constants)
        self._constants_lock: AbstractContextManager[object] = threading.RLock() if has_constants else nullcontext()
        templates.add(self)

    def __repr__(self) -> str:
        return f"<kiln.Template {self.name}({', '.join(self._signature.order)})>"

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        signature = self._signature
        stream, like = self._take_option(keywords, "stream"), self._take_option(keywords, "like")
        given = signature.by_name(args, keywords) if args else keywords
        lists = signature.pack_lists(given) if signature.lists else ()
        try:
            key, values = _core.read_call(given, bool(signature.lacking(given)))
            key += lists
        except Error:
            key = None  # binding the call either converts that argument, or refuses it by name
        route = self._routes.get(key) if like is None else None
        instance = route and self._instances.get(route.instance)
        if not route or not instance or instance.backlog.writes or instance.backlog.constants:
            return self._call_anew(key if like is None else None, given, stream, like)
        for name, make in route.makers.items():
            given[name] = values[name] = make(given.get(route.like))
        self._run(instance, values, stream)
        return signature.results(given)

    def _run(self, instance: Instance, values: dict[str, Any], stream: Any) -> None:
        earlier, self._latest = self._latest, (instance.context, instance.types)
        try:
            _core.template_run(instance.handle, values, stream)
        except Error as failure:
            if not failure.findings:  # no kernel ran
                self._latest = earlier
            raise

    def _call_anew(self, key: object, given: dict[str, Any], stream: Any, like: Any) -> Any:
        call = Call(self._signature, given)
        on = call.stream if stream is None else stream_handle(stream)
        with self._constants_lock:
            instance = self._ready(call, like, on)
            self._run(instance, call.values, stream)
        if key is not None and call.is_plain:
            if len(self._routes) >= _MOST_ROUTES:
                self._routes.clear()
            model = next((name for name, array in call.arrays.items() if array is call.like), "")
            self._routes[key] = _Route((instance.context, instance.types), call.makers, model)
        return call.results(on)

    def prepare(self, /, *args: Any, **keywords: Any) -> Variant:
        """Builds the variant that a call would use, and launches nothing. Sizes may stand for arrays."""
        call = Call(self._signature, self._signature.by_name(args, keywords))
        info = call.prepare(self._instance(self.context._on_device(call.device), call.types()).handle)
        return Variant(
            info["section"],
            config_dict(info["config"]),
            ("default", "pinned", "record", "nearest", "searching")[info["basis"]],
            info["module"] and info["module"]["origin"],
            {operand["name"]: operand["shape"] for operand in info["operands"] if operand["role"]},
        )

    def tune(self, /, *args: Any, **keywords: Any) -> TuneResult:
        """Searches for the fastest variant of this call, records it, and then runs the call once.

        Beside the call's arguments it takes `progress`, `expected` (a dict of what outputs must equal) and the fields
        of kiln_tune_desc, such as `candidates` and `seconds`. Candidates run in a worker unless `worker` is False.
        """
        stream, like, progress, expected = (
            self._take_option(keywords, name) for name in ("stream", "like", "progress", "expected")
        )
        settings = {name: self._take_option(keywords, name) for name in _SEARCH_SETTINGS}
        settings["sizes"] = size_list(settings["sizes"], has_ranges=True) or None
        settings["worker"] = switch_setting(settings["worker"])
        right = {
            name: In(np.ascontiguousarray(array) if isinstance(array, np.ndarray) else array)
            for name, array in (expected or {}).items()
        }
        call = Call(self._signature, self._signature.by_name(args, keywords))
        on = call.stream if stream is None else stream_handle(stream)
        tried: list[dict[str, Any] | None] = []
        try:
            with self._constants_lock, progress_callback(progress, self.name, settings["seconds"]) as show:
                instance = self._ready(call, like, on, is_tuning=True)
                _core.template_tune(instance.handle, call.values, stream, settings, right, show, tried)
            self._latest = instance.context, instance.types
        except Error as failure:
            failure.result = make_result(tried[0], None) if tried and tried[0] else None
            raise
        if tried[0] is None:
            raise error("invalid-argument", f"the outputs of {self.name} are empty, so there is nothing to tune")
        return make_result(tried[0], call.results(on))

    def pin(self, choice: Candidate | Variant | str | None = None, /, **config: object) -> None:
        """Uses this section and these `tune` values whatever the records say. With none, the tuner chooses again."""
        if isinstance(choice, Candidate | Variant):
            config = {**choice.config, **config}
            choice = choice.section
        pin = string_list(choice) + define_list(config) or None
        for instance in list(self._instances.values()):
            _core.template_pin(instance.handle, pin)
        self._pin = pin

    def write(self, variable: str, value: Any, stream: Any = None) -> None:
        """Copies a NumPy value of its type, or bytes, to the start of a __device__ or __constant__ variable.

        Where types follow the arrays, each set of types has variables of its own, which get the value at its next call.
        """
        if not isinstance(value, np.ndarray | np.generic | bytes):
            raise error("argument-type", f"`{variable}` takes a NumPy value or bytes, not {type(value).__name__}")
        if isinstance(value, bytes):
            write = Write(value)
        else:
            write = self._typed_write(variable, np.ascontiguousarray(value, value.dtype.newbyteorder("=")))
        for instance in list(self._instances.values()):
            instance.backlog.add_write(variable, write)
            if not self._signature.typed and not instance.backlog.constants:
                instance.flush(self._signature, self._quiet_stream(instance, stream))
        self._first_backlog.add_write(variable, write)

    def read(self, variable: str, dtype: DTypeLike, shape: Shape = (), stream: Any = None) -> NDArray[Any]:
        """Waits, and gives the start of a variable as the latest call's kernels left it."""
        instance, value = self._instance(*self._latest), np.empty(shape_tuple(shape), numpy_dtype(dtype))
        on = self._quiet_stream(instance, stream)
        instance.flush(self._signature, on)
        _core.template_read(instance.handle, on, variable, host_bytes(value).ctypes.data, value.nbytes)
        return value

    def _take_option(self, keywords: dict[str, Any], name: str) -> Any:
        """The contract's own names come first. An option that one of them hides is spelt with a final underscore."""
        return keywords.pop(name + "_" if name in self._signature.operands else name, None)

    def _create(self, context: Context, types: tuple[str, ...]) -> _core.Handle:
        """Each instance reads the files again, and all must run the same code."""
        for file, contents in self._files.items():
            if _contents(file) != contents:
                raise error(
                    "file-error",
                    f"'{file}' has changed since this Template was made, and other types or another device need it. "
                    "Make the Template again",
                )
        settings = as_seen_from(self._folder, self._settings) | {"defines": [*self._defines, *types]}
        return _core.template_create(context._handle, settings, self._source)

    def _instance(self, context: Context, types: tuple[str, ...]) -> Instance:
        if found := self._instances.get((context, types)):
            return found
        made = Instance(self._create(context, types), context, types, self._first_backlog.copy())
        if self._pin:
            _core.template_pin(made.handle, self._pin)
        return self._instances.setdefault((context, types), made)

    def _ready(self, call: Call, like: Any, stream: int, is_tuning: bool = False) -> Instance:
        """Finds the call's instance, allocates the outputs that it lacks and sets its variables."""
        if like is not None:
            if (view := _core.view_of(like)) is None:
                raise error("argument-type", f"`like` is {like!r}. Give an array of the kind that you want back")
            call.like, call.device = like, max(call.device, view.device)
        instance = self._instance(self.context._on_device(call.device), call.types())
        given, backlog = dict(call.constants), instance.backlog
        for name in backlog.constants.keys() - given.keys():
            call.add_constant(name, backlog.constants[name])
        if call.lacking or call.constants:
            variant = call.prepare(self._reference(instance) if is_tuning else instance.handle)
            call.allocate(variant, instance.context)
            for name, data in call.constant_bytes(variant).items() if call.constants else ():
                instance.set_constant(name, data)
            for name, constant in given.items():
                for each in self._first_backlog, *(other.backlog for other in list(self._instances.values())):
                    each.add_constant(name, constant)
            backlog.constants.clear()
        instance.flush(self._signature, stream)
        return instance

    def _reference(self, instance: Instance) -> _core.Handle:
        """The template pinned to its reference, so that outputs can be sized even if the default does not compile."""
        if not self._signature.reference:
            return instance.handle
        handle = self._create(instance.context, instance.types)
        _core.template_pin(handle, [self._signature.reference])
        return handle

    def _declaration(self, variable: str) -> Operand:
        """The library reads a constant's type from its declaration, so a contract that makes the variable one tells."""
        signature = self._signature
        if variable in signature.constants:
            return signature.operands[variable]
        if variable not in self._declarations:
            params = {operand.type_param for operand in signature.operands.values() if operand.type_param}
            lines = "kernel probe()", *(f"param {param} = float" for param in params), f"constant {variable}"
            asking: dict[str, Any] = {"contract": "\n".join(lines), "contract_path": None, "defines": []}
            probe = _core.template_create(
                self.context._handle, as_seen_from(self._folder, self._settings) | asking, self._source
            )
            self._declarations[variable], *_ = Signature(probe, set(), ()).operands.values()
        return self._declarations[variable]

    def _typed_write(self, variable: str, value: NDArray[Any]) -> Write:
        """Refuses a value of another type. Where the variable's follows the arrays, each instance does that."""
        signature, declared = self._signature, self._declaration(variable)
        data, dtype = host_bytes(value).tobytes(), value.dtype.name
        if any(operand.type_param == declared.type_param for operand in signature.typed):
            return Write(data, declared.type_param, dtype)
        held = declared.type
        if declared.type_param:
            held = next(each.type for each in signature.operands.values() if each.type_param == declared.type_param)
        if held in NAME_OF_TYPE:
            if TYPE_OF_NAME.get(dtype) not in (held, LANE_OF_COMPLEX.get(held, held)):
                raise error("argument-type", f"`{variable}` holds {NAME_OF_TYPE[held]}, and was given {dtype}")
        elif signature.typed or not value.dtype.names:
            if not signature.typed:
                self.read(variable, np.uint8)  # so that a misspelt name is refused as that
            raise error(
                "argument-type",
                f"{self.name} declares no `{variable}` with one plain type in its own file, so {dtype} may be wrong "
                "for it. Check the name, and pass `.tobytes()` of a value of its type",
            )
        return Write(data)

    def _quiet_stream(self, instance: Instance, stream: Any) -> int:
        """The caller's stream. With none, waits for all streams, as earlier calls may be on any, and gives 0."""
        if stream is None:
            instance.context.synchronize()
        return stream_handle(stream)
