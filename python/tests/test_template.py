"""Templates: outputs, types, constants, variables and pins."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import FLIP, refused

import kiln

X = np.arange(35, dtype=np.float32).reshape(5, 7)

SPLIT = """
#pragma kiln kernel split(out low[n], optional out high[n], out pairs[n], in values[n], n, seed = 0, stream = 0)
#pragma kiln block 1
#pragma kiln grid n
__global__ void split(unsigned char *low, short *high, float2 *pairs, const int *values, int n, int seed, int stream)
{
    int i = blockIdx.x;
    low[i] = values[i] + seed + stream;
    if (high) high[i] = values[i] >> 8;
    pairs[i] = make_float2(i, n);
}"""

BLEND = """
#pragma kiln kernel blend(inout T values[n], n)
#pragma kiln param T = float
#pragma kiln size count
#pragma kiln constant T taps[count]
#pragma kiln block 1
#pragma kiln grid n
#pragma kiln let COUNT = count
__constant__ T taps[COUNT];
__device__ int calls;
__global__ void blend(T *values, int n)
{
    values[blockIdx.x] *= taps[COUNT - 1];
    if (blockIdx.x == 0) calls++;
}"""


@pytest.fixture(scope="module")
def split():
    return kiln.Template(SPLIT)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64", "complex64"])
def test_the_type_follows_the_array(flip, dtype):
    for matrix in X.astype(dtype), X.astype(dtype)[1:, 2:]:
        result = flip(matrix=kiln.to_gpu(matrix))
        np.testing.assert_array_equal(result.get(), matrix.T, strict=True)


def test_complex_numbers_stay_so_where_the_kernel_sees_a_vector():
    matrix = X + 1j
    unstated = kiln.Template(FLIP.replace("out T", "out").replace("in T", "in"))
    np.testing.assert_array_equal(unstated(matrix=matrix), matrix.T, strict=True)


def test_numpy_arrays_are_copied_both_ways_whatever_their_strides(flip):
    for matrix in X, X.T, X[::-1, ::2], X[:0]:
        np.testing.assert_array_equal(flip(matrix=matrix), matrix.T, strict=True)


def test_a_given_output_is_filled_and_returned(flip):
    result = kiln.empty((7, 5), np.float32)
    assert flip(result, X) is result and (result.get() == X.T).all()


def test_several_outputs_come_in_the_contracts_order_with_its_types(split):
    values = np.array([258, 772], np.int32)
    low, pairs = split(values=values)
    assert (low.dtype, low.tolist(), pairs.dtype, pairs.tolist()) == (np.uint8, [2, 4], np.float32, [[0, 2], [1, 2]])
    _, high, _ = split(values=values, high=True)
    assert (high.dtype, high.tolist()) == (np.int16, [1, 3])


def test_a_repeated_call_gets_outputs_of_its_own_shape_and_type(flip, split):
    matrices = [X, X + 1, X[:2], X.astype(np.int32), X.T.copy(), X + 2]
    results = [flip(matrix=kiln.to_gpu(matrix), result=None) for matrix in 2 * matrices]
    for result, matrix in zip(results, 2 * matrices, strict=True):
        np.testing.assert_array_equal(result.get(), matrix.T, strict=True)
    for n in 3, 3, 4.0, np.int8(5), 3:
        assert kiln.iota(n, dtype=np.int32).get().tolist() == list(range(int(n)))
    values = kiln.to_gpu(np.array([258], np.int32))
    for seed, high in 2 * [(0, None), (0, True), (1, True)]:
        results = split(values=values, high=high, seed=seed)
        assert (len(results), results[0].get()) == (3 if high else 2, 2 + seed)


def test_a_write_reaches_a_repeated_call():
    blend, values = kiln.Template(BLEND), kiln.to_gpu(np.ones(1, np.float32))
    for tap in 2, 3, 5:
        blend.write("taps", np.float32(tap))
        blend(values, count=1)
        blend(values, count=1)
    assert values.get() == 900


def test_the_contracts_names_come_before_the_calls_options(split):
    low, _ = split(values=np.zeros(1, np.int32), stream=4, stream_=kiln.Stream())
    assert low == 4


def test_a_define_fixes_the_type():
    flip = kiln.Template(FLIP, defines={"T": np.uint32})
    assert flip(matrix=X.astype(np.uint32)).dtype == np.uint32
    for dtype in np.float32, np.int32:
        with refused("argument-type", "`matrix`", "T"):
            flip(matrix=X.astype(dtype))


def test_a_wrong_call_is_explained(flip):
    with refused("unknown-parameter", "matrix"):
        flip(matrx=X)
    with refused("argument-count", "`matrix`"):
        flip(rows=2, cols=2)
    with refused("argument-count", "twice"):
        flip(X, result=X)
    with refused("shape-mismatch", "`result`"):
        flip()
    with refused("shape-mismatch", "`matrix` is 5x7"):
        flip(matrix=X, rows=7, cols=5)
    with refused("argument-type", "`matrix` of flip", "list"):
        flip(matrix=X.tolist())
    with refused("argument-type", "defines"):
        flip(matrix=X.view("i2,i2"))


def test_a_constant_is_given_by_name_and_gives_its_sizes():
    blend = kiln.Template(BLEND)
    values = np.ones(3, np.float32)
    assert blend(values, taps=np.array([0, 2], np.float32)) is None
    blend(values, taps=[0, 5])
    blend(values, count=2)
    assert values.tolist() == [50, 50, 50]


@pytest.mark.parametrize(
    ("dtype", "tap"), [("i4", 2.5), ("i4", 2**40), ("u4", -1), ("i4", "2"), ("f4", 1e40), ("f4", 2j), ("i4", np.nan)]
)
def test_a_constant_that_does_not_fit_is_refused(dtype, tap):
    with refused("argument-type", "`taps` of blend", "does not fit"):
        kiln.Template(BLEND)(np.ones(1, dtype), taps=[1, tap])


def test_numbers_are_refused_for_a_constant_whose_type_is_not_known(tmp_path):
    (tmp_path / "scale.cuh").write_text("__constant__ float scale[1];")

    def template(line):
        (tmp_path / "pick.cu").write_text(
            f'#pragma kiln kernel pick(out y[1])\n#pragma kiln {line}\n#include "scale.cuh"\n'
            "__global__ void pick(float *y) { *y = scale[0]; }"
        )
        return kiln.Template(path=tmp_path / "pick.cu")

    untyped = template("constant scale[1]")
    for numbers in [2], np.array([2], np.int32):
        with refused("argument-type", "`scale` of pick", "State it in the contract"):
            untyped(scale=numbers)
    assert untyped(scale=np.array([(3,)], [("x", "f4")])).get() == 3
    assert template("constant float scale[1]")(scale=[2]).get() == 2


class Foreign:
    """A device array that NumPy cannot read, as torch's and CuPy's are."""

    def __init__(self, host, **changes):
        self.array, self.dtype = kiln.to_gpu(host), host.dtype
        self.__cuda_array_interface__ = self.array.__cuda_array_interface__ | changes


def test_a_constant_is_numbers_or_anyones_array():
    blend, values, taps = kiln.Template(BLEND), np.ones(1, np.int32), np.array([9, 2], np.int32)
    for given in Foreign(taps), kiln.to_gpu(taps), kiln.In(taps), np.repeat(taps, 2)[::2], (9, 2.0):
        blend.write("taps", np.zeros(2, np.int32))
        blend(values, taps=given)
    assert values == 32
    with refused("unsupported-strides", "`taps`"):
        blend(values, taps=Foreign(np.repeat(taps, 2), shape=(2,), strides=(8,)))
    with refused("argument-type", "mask"):
        blend(values, taps=np.ma.masked_less(taps, 3))


def test_false_leaves_an_optional_output_out(split):
    values = kiln.to_gpu(np.array([258], np.int32))
    assert [len(split(values=values, high=high)) for high in 2 * [True, False]] == [3, 2, 3, 2]


@pytest.mark.parametrize("make", [kiln.Template, kiln.SourceModule])
def test_a_files_name_is_no_source(make, tmp_path):
    for name in "my kernels/flip.cu", tmp_path:
        with refused("invalid-argument", f"path='{name}'"):
            make(name)


def test_variables_are_written_and_read():
    blend = kiln.Template(BLEND)
    blend.write("calls", np.int32(40))
    for _ in range(2):
        blend(np.ones(3), taps=[1])
    assert blend.read("calls", np.int32) == 42
    with refused("argument-type", "NumPy"):
        blend.write("calls", 1)
    with refused("unknown-variable", "`call`"):
        kiln.Template(BLEND, defines=["T=float"]).write("call", np.int32(1))


def test_a_constant_holds_for_later_calls_of_every_type():
    blend = kiln.Template(BLEND)
    single, double, whole = kiln.to_gpu(np.ones(1, np.float32)), np.ones(1), np.ones(1, np.int32)
    blend(single, taps=[2])
    blend(single, count=1)
    blend(double, taps=[3])
    blend(single, count=1)
    blend(whole, count=1)
    assert (single.get(), double, whole) == (12, 3, 3)
    blend(double, taps=[7, 5])
    blend.write("taps", np.float32(1))
    blend(single, count=2)
    assert blend.read("taps", np.float32, 2).tolist() == [1, 5]
    blend(double, taps=np.ones(1))
    with refused("argument-type", "`taps`"):
        blend(single, count=1)


def test_a_short_write_leaves_the_rest_of_an_earlier_one():
    blend, values = kiln.Template(BLEND), np.ones(1, np.int32)
    blend.write("taps", np.int32([1, 2]))
    blend.write("taps", np.int32([9]))
    blend(values, count=2)
    assert (values, blend.read("taps", np.int32)) == (2, 9)


COUNTER = """
#pragma kiln kernel add(inout T values[1])
#pragma kiln param T = float
#pragma kiln constant int calls[2]
__device__ T bias[2];
__device__ int calls[2];
__global__ void add(T *values) { *values += bias[0], calls[0]++, calls[1]++; }"""


def test_a_write_for_a_wider_type_gives_way_to_a_later_one():
    add, single = kiln.Template(COUNTER), np.zeros(1, np.float32)
    add.write("bias", np.ones(2))
    for _ in range(2):
        with refused("argument-type", "`bias` holds float32", "float64"):
            add(single, calls=[0, 0])
    add.write("bias", np.ones(2).tobytes())
    for _ in range(2):
        with refused("buffer-too-small", "`bias`"):
            add(single, calls=[0, 0])
    add.write("bias", np.array([2, 2], ">f4"))
    add(single)
    assert single == 2


@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_a_write_is_never_read_as_another_type(dtype, tmp_path):
    (tmp_path / "add.cu").write_text(COUNTER + "\nusing Alias = T;\n__device__ Alias hidden;")
    add, values = kiln.Template(path=tmp_path / "add.cu"), np.zeros(1, dtype)
    add.write("bias", np.ones(2, np.float32))
    with refused("argument-type", "`bias`", "float32"):
        add(values, calls=[0, 0])
    add.write("bias", np.full(2, 3, dtype))
    add(values)
    assert values == 3
    for name in "hidden", "bais":
        with refused("argument-type", f"`{name}`", "tobytes"):
            add.write(name, np.float32(1))


FIXED = """
#pragma kiln kernel add(inout T values[1])
#pragma kiln param T = float
struct Pair { int count; float step; };
using Real = float;
__device__ float gain;
__device__ T bias;
__device__ float2 point;
__device__ Pair pair;
__device__ Real aliased;
#ifdef WHOLE
__constant__ int scale;
#else
__constant__ float scale;
#endif
__global__ void add(T *values) { *values += gain + bias + point.y + pair.step + aliased + scale; }"""


def test_nor_is_it_where_the_types_are_fixed():
    add, values = kiln.Template(FIXED, defines=["T=double"]), np.zeros(1)
    for name, words in ("gain", "float32"), ("bias", "float64"), ("point", "complex64"):
        with refused("argument-type", f"`{name}` holds {words}", "int32"):
            add.write(name, np.int32(1))
    for name in "pair", "aliased", "scale":
        with refused("argument-type", f"`{name}`", "tobytes"):
            add.write(name, np.int32(1))
    with refused("argument-type", "`gain` holds float32"):
        kiln.Template(FIXED).write("gain", np.int32(1))
    add.write("gain", np.float32(1))
    add.write("bias", np.float64(2))
    add.write("point", np.float32([0, 4]))
    add.write("pair", np.array((0, 8), "i4,f4"))
    add.write("aliased", np.float32(16).tobytes())
    add.write("scale", np.float32(32).tobytes())
    add(values)
    assert values == 63


def test_a_constant_does_not_take_its_type_from_a_branch_that_is_not_compiled():
    add, values = kiln.Template("#pragma kiln constant scale" + FIXED), np.zeros(1, np.float32)
    with refused("argument-type", "`scale`", "State it in the contract"):
        add(values, scale=2)
    kiln.Template("#pragma kiln constant float scale" + FIXED)(values, scale=2)
    assert values == 2


def test_a_constant_that_the_kernel_writes_is_set_each_time_that_it_is_given():
    add, single = kiln.Template(COUNTER), np.zeros(1, np.float32)
    for _ in range(2):
        add(single, calls=[10, 20])
    add(single)
    assert add.read("calls", np.int32, 2).tolist() == [12, 22]
    add.write("calls", np.int32(0))
    add(single)
    assert add.read("calls", np.int32, 2).tolist() == [1, 23]


def test_a_refused_call_does_not_change_what_is_read():
    add = kiln.Template(COUNTER)
    add(np.zeros(1, np.float32), calls=[10, 20])
    with refused("shape-mismatch", "`values`"):
        add(np.zeros(3), calls=[10, 20])
    assert add.read("calls", np.int32) == 11


def test_no_type_is_built_from_a_file_that_has_changed(tmp_path):
    header = tmp_path / "one.h"
    header.write_text("#define ONE 1")
    put = kiln.Template(
        """#pragma kiln kernel put(out T result[1])
#pragma kiln param T = int
#include "one.h"
__global__ void put(T *result) { *result = ONE; }""",
        include_dirs=[tmp_path],
    )
    header.write_text("#define ONE 2")
    assert put(np.zeros(1, np.int32)) == 1
    with refused("file-error", "one.h", "has changed"):
        put(np.zeros(1, np.float32))


def test_a_pin_holds_for_every_type_until_it_is_lifted():
    flip = kiln.Template(FLIP)
    flip.pin(TILE=16)
    variant = flip.prepare(matrix=X.astype(np.int8))
    assert (variant.config, variant.basis, variant.shapes["result"]) == ({"TILE": 16}, "pinned", (7, 5))
    with refused("unknown-parameter", "TILE"):
        flip.pin(TILES=16)
    flip.pin()
    assert flip.prepare(matrix=X.astype(np.int8)).basis == "default"


@pytest.mark.parametrize("is_file", [True, False])
def test_a_new_type_after_a_change_of_folder_is_built_from_the_same_files(tmp_path, monkeypatch, is_file):
    source = """#pragma kiln kernel put(out T result[1])
#pragma kiln param T = int
#include "tens.h"
#include <ones.h>
__global__ void put(T *result) { *result = 10 * TENS + ONES; }"""
    for digit in "12":
        (tmp_path / digit / "lib").mkdir(parents=True)
        (tmp_path / digit / "put.cu").write_text(source)
        (tmp_path / digit / "tens.h").write_text(f"#define TENS {digit}")
        (tmp_path / digit / "lib/ones.h").write_text(f"#define ONES {digit}")
    monkeypatch.chdir(tmp_path / "1")
    put = kiln.Template(path="put.cu", include_dirs=["lib"]) if is_file else kiln.Template(source, options=["-Ilib"])
    monkeypatch.chdir(tmp_path / "2")
    assert put(np.zeros(1, np.float32)) == 11


def test_threads_that_pass_a_constant_each_get_their_own():
    put = kiln.Template("""#pragma kiln kernel put(out int result[1])
#pragma kiln constant int value[1]
__constant__ int value[1];
__global__ void put(int *result) { *result = *value; }""")

    def work(own):
        return {int(put(np.zeros(1, np.int32), value=[own])[0]) for _ in range(200)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{0}, {1}, {2}, {3}]
