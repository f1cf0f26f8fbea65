#!/usr/bin/env python3
"""Time torch, torch.compile, CuPy, JAX, cuBLAS and CUB on the rows of `kiln bench`, in one run with it.

Each figure is the time of the ceiling that `kiln bench` measured, divided by the kernel's. The peers compile side by
side, in processes of their own, and are then timed one at a time. Samples of every result are compared with NumPy's.
CuPy makes the data and holds the clock, so it is needed whichever peers are chosen.
"""

import argparse
import ctypes
import importlib
import importlib.util
import json
import math
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

Array = Any
Function = Callable[..., Array]
Outcome = float | str  # milliseconds, or why there are none

TEMPLATES = ("transpose", "findmin", "iota", "pair_sum", "all_pairs")
REDUCTIONS = ("findmin", "argmin", "reduce")
SOFTENING = 0.01
ROUNDS = 5
SHORTEST_FOR_HOST_CLOCK_MS = 0.05
HOST_CLOCK_LENGTHENING = 10
START = time.monotonic()


def say(text: str) -> None:
    print(f"{time.monotonic() - START:5.1f} s: {text}", file=sys.stderr)


@dataclass(frozen=True)
class Row:
    name: str
    template: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @staticmethod
    def parse(name: str) -> "Row":
        """A transpose becomes a permutation, and an element of several numbers one more axis."""
        template, dtype, extents, *listed = name.split("/")
        shape = tuple(int(extent) for extent in extents.split("x"))
        axes = tuple(int(axis) for axis in listed[0].split(",")) if listed else ()
        if template == "transpose":
            template, axes = "permute", (*range(len(shape) - 2), len(shape) - 1, len(shape) - 2)
        if dtype.startswith("bytes"):
            size = int(dtype.removeprefix("bytes"))
            unit = math.gcd(size, 4)
            dtype, shape, axes = f"int{8 * unit}", (*shape, size // unit), (*axes, len(shape))
        return Row(name, template, dtype, shape, axes)


def make_inputs(row: Row) -> list[Array]:
    """Hashed values on the device. pair_sum also gets its pairs' indices, which its peers are not charged for.

    CuPy has no bfloat16, so those are made as the float32 of the same values."""
    import cupy

    if row.template == "iota":
        return []
    values = cupy.empty(row.shape, "float32" if row.dtype == "bfloat16" else row.dtype)
    real = "1 + (mixed >> 57) / 128.0" if row.dtype == "bfloat16" else "1 + (mixed >> 41) / 8388608.0"
    value = real if values.dtype.kind == "f" else "mixed >> 24"
    mix = "unsigned long long mixed = (i + 1) * 0x9E3779B97F4A7C15; mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9"
    cupy.ElementwiseKernel("", "T x", f"{mix}; x = T({value})", "scramble")(values)
    if row.template != "pair_sum":
        return [values]
    n = row.shape[0]
    left, right = (cupy.empty(n * (n - 1) // 2, "int32") for _ in range(2))
    place = "long long a = i / n, b = i % n, at = a * (2 * n - a - 1) / 2 + b - a - 1"
    cupy.ElementwiseKernel(
        "int64 n", "raw int32 left, raw int32 right", f"{place}; if (a < b) left[at] = a, right[at] = b", "pairs"
    )(n, left, right, size=n * n)
    return [values, left, right]


def gravity(xp: Any, rsqrt: Function, selves: Array, others: Array) -> Array:
    x, y, z = (others[None, :, lane] - selves[:, None, lane] for lane in range(3))
    inverse = rsqrt(x * x + y * y + z * z + SOFTENING**2)
    pull = others[None, :, 3] * inverse * inverse * inverse
    return xp.stack([(x * pull).sum(1), (y * pull).sum(1), (z * pull).sum(1)], 1)


def is_reduced_rightly(row: Row, values: Array, result: Array, output: int) -> bool:
    import numpy

    kept = iter(numpy.unravel_index(output, [n for axis, n in enumerate(row.shape) if axis not in row.axes] or [1]))
    taken = values[tuple(slice(None) if axis in row.axes else int(next(kept)) for axis in range(values.ndim))].get()
    got = result.ravel()[output].item()
    if row.template == "reduce":
        return bool(math.isclose(got, taken.sum(dtype="float64"), rel_tol=1e-2 if "16" in row.dtype else 1e-4))
    return bool((taken[got] if row.template == "argmin" else got) == taken.min())


def is_right(row: Row, inputs: list[Array], result: Array) -> bool:
    """Compares the first, a middle and the last line of the result with NumPy's."""
    import numpy

    if row.template in REDUCTIONS:
        return all(is_reduced_rightly(row, inputs[0], result, k) for k in {0, result.size // 2, result.size - 1})

    def is_line_right(k: int) -> bool:
        got = result[k].get()
        if row.template == "iota":
            return bool(got == numpy.array(k).astype(row.dtype))
        if row.template == "permute":
            wanted = inputs[0].transpose(row.axes)[k].get()
            return result.flags.c_contiguous and bool(numpy.array_equal(got, wanted))
        values = inputs[0].get()
        if row.template == "pair_sum":
            return bool(numpy.array_equal(got, values[int(inputs[1][k])] + values[int(inputs[2][k])]))
        bodies = values.astype("float64")
        wanted = gravity(numpy, lambda square: square**-0.5, bodies[k : k + 1], bodies)[0]
        return bool(numpy.linalg.norm(got - wanted) <= 1e-3 * numpy.linalg.norm(wanted))

    return all(is_line_right(k) for k in (0, len(result) // 2, len(result) - 1))


def time_with_events(call: Callable[[], Array], launches: int) -> float:
    """Behind a busy kernel, so that the host runs ahead."""
    import cupy

    source = 'extern "C" __global__ void busy(long long n) { for (long long t = clock64(); clock64() - t < n;) {} }'
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    cupy.RawKernel(source, "busy")((1,), (1,), (cupy.int64(300_000 * (launches + 2)),))
    call()
    start.record()
    for _ in range(launches):
        call()
    end.record()
    end.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, end)) / launches


def time_with_host_clock(call: Callable[[], Array], launches: int) -> float:
    """For JAX, whose stream takes no events. Of two runs the shorter is taken away, and with it the cost of waiting."""

    def seconds_for(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count - 1):
            call()
        call().block_until_ready()
        return time.perf_counter() - start

    more = HOST_CLOCK_LENGTHENING * launches
    return (seconds_for(launches + more) - seconds_for(launches)) * 1e3 / more


def array_function(xp: Any, row: Row, permute: Function, **placement: str) -> Function | None:
    """The row in the words that the array libraries share. Unfused, all_pairs would need n * n numbers at once."""
    functions: dict[str, Function] = {
        "permute": permute,
        "findmin": lambda values: xp.amin(values, row.axes[0]),
        "argmin": lambda values: xp.argmin(values, row.axes[0]),
        "reduce": lambda values: xp.sum(values, row.axes),
        "iota": lambda: xp.arange(row.shape[0], dtype=getattr(xp, row.dtype), **placement),
        "pair_sum": lambda items, left, right: items[left] + items[right],
    }
    return functions.get(row.template)


def torch_function(torch: Any, row: Row) -> Function | None:
    return array_function(torch, row, lambda values: values.permute(row.axes).contiguous(), device="cuda")


def compiled_function(torch: Any, row: Row) -> Function | None:
    config: Any = importlib.import_module("torch._dynamo").config
    config.recompile_limit = 1000  # the rows of one kind share their code
    function = torch_function(torch, row) or (lambda bodies: gravity(torch, torch.rsqrt, bodies, bodies))
    compiled: Function = torch.compile(function, dynamic=False, fullgraph=True)
    return compiled


def cupy_function(cupy: Any, row: Row) -> Function | None:
    if row.dtype == "bfloat16":
        return None
    return array_function(cupy, row, lambda values: cupy.ascontiguousarray(values.transpose(row.axes)))


def jax_function(jax: Any, row: Row) -> Function | None:
    function = array_function(jax.numpy, row, lambda values: values.transpose(row.axes))
    return function and jax.jit(function)


def cublas_function(cupy: Any, row: Row) -> Function | None:
    if (row.template, row.axes) != ("permute", (1, 0)) or row.dtype not in ("float32", "float64"):
        return None
    geam = importlib.import_module("cupy.cublas").geam
    return lambda matrix: geam("T", "T", 1, matrix, 0, matrix, cupy.empty(matrix.shape[::-1], matrix.dtype))


@cache
def load_cub() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("peers_cub.cu"), Path(folder, "cub.so")
        subprocess.run(
            ["nvcc", "-O3", "-arch=native", "-shared", "-Xcompiler=-fPIC,-w", source, "-o", library], check=True
        )
        return ctypes.CDLL(str(library))


def cub_function(cupy: Any, row: Row) -> Function | None:
    """CUB reduces a whole array, or each row of one."""
    if row.template not in REDUCTIONS or row.axes != (len(row.shape) - 1,):
        return None
    if (row.template, row.dtype) not in [*((name, "float32") for name in REDUCTIONS), ("findmin", "int32")]:
        return None
    rows, scratch = math.prod(row.shape[:-1]), cupy.empty(1 << 24, "uint8")

    def reduce(values: Array) -> Array:
        result = cupy.empty((rows, 2), "int32") if row.template == "argmin" else cupy.empty(rows, values.dtype)
        pointers = (ctypes.c_void_p(array.data.ptr) for array in (result, values, scratch))
        function = load_cub()[f"{row.template}_{row.dtype}"]
        if status := function(*pointers, ctypes.c_size_t(scratch.size), rows, row.shape[-1]):
            raise RuntimeError(f"CUB failed with status {status}")
        return result[:, 0] if row.template == "argmin" else result

    return reduce


@dataclass(frozen=True)
class Peer:
    module: str
    make_function: Callable[[Any, Row], Function | None]
    processes: int = 1
    clock: Callable[[Callable[[], Array], int], float] = time_with_events


PEERS = {
    "torch": Peer("torch", torch_function),
    "torch.compile": Peer("torch", compiled_function, processes=10),
    "cupy": Peer("cupy", cupy_function),
    "jax": Peer("jax", jax_function, processes=2, clock=time_with_host_clock),
    "cublas": Peer("cupy", cublas_function),
    "cub": Peer("cupy", cub_function),
}


def is_installed(name: str) -> bool:
    return bool(importlib.util.find_spec(PEERS[name].module) and (name != "cub" or shutil.which("nvcc")))


def cast(array: Array, library: Any, dtype: str) -> Array:
    return array.to(getattr(library, dtype)) if library.__name__ == "torch" else array.astype(dtype)


def run_row(peer: Peer, row: Row, function: Function, is_timed: bool) -> Outcome:
    """Checks the function, which compiles it, or else times it."""
    import cupy

    library = importlib.import_module(peer.module)
    try:
        inputs = make_inputs(row)
        cupy.cuda.Device().synchronize()
        adopt = library.numpy.from_dlpack if peer.module == "jax" else library.from_dlpack
        is_cast = row.dtype == "bfloat16"
        call = partial(function, *(cast(adopt(x), library, row.dtype) if is_cast else adopt(x) for x in inputs))
        if not is_timed:
            result = cast(call(), library, "float32") if is_cast and row.template != "argmin" else call()
            return 0.0 if is_right(row, inputs, cupy.from_dlpack(result)) else "a wrong result"
        once = peer.clock(call, 2)
        launches = max(1, min(10, math.ceil(3 / once)))
        return statistics.median(peer.clock(call, launches) for _ in range(ROUNDS)) if once < 20 else once
    except Exception as error:  # noqa: BLE001 - each library has its own, and one row must not end the others
        return f"{type(error).__name__}: {error}"


def release_memory() -> None:
    sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def serve(name: str, parent: Connection) -> None:
    """Compiles the rows that it is sent, says so, and times them when it is told to."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", XLA_PYTHON_CLIENT_PREALLOCATE="false", JAX_ENABLE_X64="true")
    peer = PEERS[name]
    library = importlib.import_module(peer.module)
    importlib.import_module("cupy")
    functions = {row: function for row in parent.recv() if (function := peer.make_function(library, row))}
    outcomes: dict[str, Outcome] = {}
    for is_timed in (False, True):
        for row, function in functions.items():
            if not isinstance(outcomes.get(row.name), str):
                outcomes[row.name] = run_row(peer, row, function, is_timed)
                release_memory()
                if isinstance(outcomes[row.name], str):
                    print(f"{name} failed on {row.name}: {outcomes[row.name]}", file=sys.stderr)
        parent.send(outcomes)
        if not is_timed:
            parent.recv()


@dataclass
class Worker:
    peer: str
    share: slice  # of the rows
    connection: Connection

    def send(self, message: object) -> None:
        with suppress(OSError):
            self.connection.send(message)

    def receive(self, rows: list[Row]) -> dict[str, Outcome]:
        try:
            return dict(self.connection.recv())
        except (EOFError, OSError):
            return {row.name: "its process ended" for row in rows[self.share]}


def start_worker(peer: str, share: slice) -> Worker:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=(peer, theirs), daemon=True).start()
    theirs.close()
    return Worker(peer, share, ours)


def run_peers(workers: list[Worker], rows: list[Row]) -> dict[str, dict[str, Outcome]]:
    outcomes: dict[str, dict[str, Outcome]] = {row.name: {} for row in rows}
    for worker in workers:
        worker.send(rows[worker.share])
    for worker in workers:
        worker.receive(rows)
    say("the peers have compiled")
    for worker in workers:
        worker.send("time")
        for name, outcome in worker.receive(rows).items():
            outcomes[name][worker.peer] = outcome
    say("the peers are timed")
    return outcomes


def describe(peer: str, outcome: Outcome, ceiling_ms: float) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {"error": outcome}
    if PEERS[peer].clock is time_with_host_clock and ceiling_ms < SHORTEST_FOR_HOST_CLOCK_MS:
        return {"skipped": "too short for the host's clock"}
    return {"ms": outcome, "fraction": ceiling_ms / outcome}


def print_table(report: dict[str, Any], peers: list[str]) -> None:
    def cell(speed: dict[str, Any] | None) -> str:
        if speed and "ms" in speed:
            return f"{speed['fraction']:.3f}"
        return "failed" if speed and "error" in speed else "-"

    print(f"{report['device']}: the ceiling's time divided by the kernel's\n")
    print(f"{'row':48}" + "".join(f"{title:>14}" for title in ["kiln", "kiln tuned", *peers]))
    for row in report["rows"]:
        speeds = [row["default"], row["tuned"], *(row["peers"].get(peer) for peer in peers)]
        print(f"{row['name']:48}" + "".join(f"{cell(speed):>14}" for speed in speeds))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=TEMPLATES, help="as for kiln bench (default: all 19)")
    parser.add_argument("--peer", action="append", choices=PEERS, help="may be repeated (default: all installed)")
    parser.add_argument("--kiln", default="kiln", help="the kiln command")
    parser.add_argument("--tune", action="store_true", help="pass --tune to kiln bench")
    parser.add_argument("--json", action="store_true", help="print kiln bench's JSON, with `peers` in each row")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    peers = arguments.peer or list(filter(is_installed, PEERS))
    for module in ["cupy", *(PEERS[peer].module for peer in peers)]:
        if not importlib.util.find_spec(module):
            sys.exit(f"peers.py needs the Python package {module}")
    workers = [
        start_worker(peer, slice(first, None, PEERS[peer].processes))
        for peer in peers
        for first in range(PEERS[peer].processes)
    ]
    command = [arguments.kiln, "bench", "--json", *(["--tune"] if arguments.tune else []), *arguments.rows]
    try:
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"kiln bench failed: {error}")
    if report["emulated"] or "rows" not in report:
        sys.exit("peers.py needs a GPU, and at least one row of a kernel")

    say("kiln bench is done")
    outcomes = run_peers(workers, [Row.parse(row["name"]) for row in report["rows"]])
    for row in report["rows"]:
        row["peers"] = {peer: describe(peer, got, row["ceiling_ms"]) for peer, got in outcomes[row["name"]].items()}
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        print_table(report, peers)
    return int(any("error" in speed for row in report["rows"] for speed in row["peers"].values()))


if __name__ == "__main__":
    sys.exit(main())
