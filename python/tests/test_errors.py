"""Errors, warnings, the GIL and Ctrl-C."""

import os
import pickle
import signal
import threading
import warnings

import numpy as np
import pytest
from support import FLIP, SCALE, refused, run_python

import kiln

# NVRTC takes minutes over it.
SLOW = """
template <int N, int M> struct Sum {
    static const int value = Sum<N - 1, 2 * M>::value + Sum<N - 1, 2 * M + 1>::value;
};
template <int M> struct Sum<0, M> { static const int value = 1; };
__global__ void slow(int *x) { *x = Sum<DEPTH, 1>::value; }
"""
SLOW_CONTRACT = "kernel slow(out x[1])\ntune DEPTH = 1, 26\nblock 1"


def test_findings_are_data_and_the_message_has_the_lines_text():
    scale = kiln.SourceModule(SCALE.replace("i < n", "i <= n"), check=True).get_function("scale")
    x = kiln.zeros(10, np.float32)
    with refused("out-of-bounds", "source.cu:5: error", "\n    if (i <= n) out[i] = factor * in[i];") as caught:
        scale(x, kiln.zeros(11, np.float32), 1, 10, block=32)
    (found,) = caught.value.findings
    assert (found.id, found.name, found.access, found.element, found.length) == (
        "out-of-bounds",
        "out",
        "write",
        10,
        10,
    )
    assert (found.line, found.thread, found.kernel) == (5, (10, 0, 0), "scale")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.id, copy.findings, str(copy)) == ("out-of-bounds", (found,), str(caught.value))

    with refused("unwritten-output") as caught:
        scale(kiln.Out(x), kiln.zeros(10, np.float32), 1, 3, block=32)
    assert caught.value.findings[0].ranges == (range(4, 10),)


def test_a_race_has_both_its_sides_and_only_the_full_check_looks_for_it():
    source = """__global__ void k(int *x) {
        __shared__ int s[64];
        s[threadIdx.x] = 1;
        x[threadIdx.x] = s[63 - threadIdx.x];
    }"""
    x = kiln.empty(64, np.int32)
    with refused("data-race") as caught:
        kiln.SourceModule(source, check=True).get_function("k")(x, block=64)
    found = caught.value.findings[0]
    assert {(found.access, found.line), (found.other_access, found.other_line)} == {("write", 3), ("read", 4)}
    quick = kiln.SourceModule(source, check="bounds").get_function("k")
    quick(x, block=64)
    with refused("out-of-bounds"):
        quick(x[1:], block=64)


def test_a_header_in_memory_has_its_line_shown_too():
    headers = {"put.cuh": "__device__ void put(int *x) {\n  x[9] = 1;\n}"}
    module = kiln.SourceModule('#include "put.cuh"\n__global__ void k(int *x) { put(x); }', headers=headers, check=True)
    with refused("out-of-bounds", "put.cuh:2", "\n    x[9] = 1;"):
        module.get_function("k")(kiln.empty(9, np.int32), threads=1)


def test_a_compile_error_and_a_bad_contract_show_their_lines():
    with refused("compile-error", "mine.cu:2", "*x = missing;"):
        kiln.SourceModule("__global__ void k(int *x) {\n*x = missing; }", name="mine.cu")
    with refused("bad-contract", "#pragma kiln blok TILE, TILE"):
        kiln.Template(FLIP.replace("kiln block", "kiln blok"))
    with refused("bad-contract", "\n    blok 1"):
        kiln.Template(SLOW, contract=SLOW_CONTRACT.replace("block", "blok"))


def test_a_warning_points_at_the_callers_line():
    source = "__global__ void k() { int unused; }"
    with pytest.warns(kiln.KilnWarning, match="unused") as caught:
        kiln.SourceModule(source)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(), pytest.raises(kiln.KilnWarning):
        warnings.simplefilter("error")
        kiln.SourceModule(source)


def test_a_warning_has_its_id(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(kiln.KilnWarning) as caught:
        kiln.SourceModule(SCALE, cache_dir=tmp_path / "file" / "cache")
    assert caught[0].message.id == "cache-unavailable"


def test_a_wrong_setting_is_named():
    with pytest.raises(TypeError, match="cache_folder"):
        kiln.Context(cache_folder="x")
    with refused("invalid-argument", "first-use"):
        kiln.Context(tuning="always")
    with pytest.raises(ValueError, match="null"):
        kiln.SourceModule("__global__ void k() {}\0")


def spin_on_the_emulator():
    if not kiln.current_context().device.is_emulated:
        pytest.skip("on a GPU it would never end")
    spin = kiln.SourceModule("__global__ void spin(volatile int *x) { while (!*x) {} }").get_function("spin")
    spin(kiln.zeros(1, np.int32), threads=1)


@pytest.mark.parametrize(
    "work",
    [
        lambda: kiln.SourceModule(SLOW, defines={"DEPTH": 26}),
        lambda: kiln.Template(SLOW, contract=SLOW_CONTRACT).tune(),
        lambda: kiln.Template(SLOW, contract=SLOW_CONTRACT, tuning="first-use")(),
        spin_on_the_emulator,
    ],
    ids=["compile", "tune", "first use", "kernel"],
)
def test_ctrl_c_ends_long_work_while_other_threads_run(context, work):
    kiln.Template(SLOW, contract=SLOW_CONTRACT).prepare()
    # The timer is Python, so it fires only if Kiln has let go of the GIL.
    timer = threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            work()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert kiln.Template(SLOW, contract=SLOW_CONTRACT)().get() == 2


def test_a_program_may_end_with_everything_alive(tmp_path):
    script = f"""
import numpy as np, kiln
flip = kiln.Template({FLIP!r}, tuning="online")
x, stream, event = kiln.to_gpu(np.eye(8)), kiln.Stream(), kiln.Event()
capsule = x.__dlpack__()
for _ in range(300):
    y = flip(matrix=x, stream=stream)
"""
    ran = run_python(script, tmp_path, KILN_RECORDS_DIR="off")
    assert (ran.returncode, ran.stderr) == (0, "")


def test_each_line_that_a_message_names_is_shown_below_it_once():
    quoted = kiln._errors._quoted
    message, source = "source.cu:2: error: a\nnote: b\nsource.cu:1:5: note: c", {None: b"\xef\xbb\xbfone\r\n\ttwo"}
    assert quoted(message, source) == "source.cu:2: error: a\n    two\nnote: b\nsource.cu:1:5: note: c\n    one"
    for message in "k.cu:1: error: a\n  one\n  ^", "k.cu:9: a", "k.cu:0: a", "k.cuh:1: a", "k.cu: error: a", "":
        assert quoted(message, {"k.cu": "one\ntwo\n"}) == message
    assert quoted("k.cu:1: a", {"k.cu": "one\n#line 1\ntwo"}) == "k.cu:1: a"


def test_advice_reads_right_from_python():
    count = kiln.Template("__global__ void count(int *x) { ++*x; }", contract="kernel count(inout x[1])")
    with refused("argument-type", "`inout`", "Pass it as both"):
        count(kiln.In(np.zeros(1, np.int32)))
    with refused("invalid-argument", "a template needs exactly one of `source`, `path` and `builtin`"):
        kiln.Template()
