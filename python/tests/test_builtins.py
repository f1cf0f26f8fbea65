"""The built-in kernels against NumPy."""

import numpy as np
import pytest
from support import refused

import kiln

A = np.random.default_rng(3).integers(-99, 99, (3, 5, 8), np.int32)


def same(result, expected):
    np.testing.assert_array_equal(np.asarray(result), expected, strict=True)


def test_transpose():
    same(kiln.transpose(kiln.to_gpu(A[0])), A[0].T)
    same(kiln.transpose(A, (0, -1, 1)), A.swapaxes(1, 2))
    records = A[0, :, :6].copy().view("i4,i4,i4")
    same(kiln.transpose(records), records.T)
    same(kiln.transpose(A), A.T)
    same(kiln.matrix_transpose(A), A.swapaxes(1, 2))
    with refused("invalid-argument", "0,0,1"):
        kiln.transpose(A, (0, 0, 1))
    with refused("argument-type", "`AXES` is a list of integers"):
        kiln.transpose(A, (0, 1.5, 2))
    with refused("argument-type", "`AXES` is a list of integers"):
        kiln.transpose(A, np.int64([0, 1, 2]).tobytes())
    with refused("argument-type", "`a` of transpose"):
        kiln.transpose([[1]])


@pytest.mark.parametrize("axis", [None, -2])
def test_findmin_and_findmax(axis):
    same(kiln.findmin(kiln.to_gpu(A), axis, keepdims=True), A.min(axis, keepdims=True))
    largest, where = kiln.findmax(A, axis=axis, index=True)
    same(largest, A.max(axis))
    same(where, A.argmax(axis))


def test_iota():
    same(kiln.iota(5, 2**40, -3), np.arange(2**40, 2**40 - 15, -3))
    same(kiln.iota(4, step=0.25, out=np.empty(4, np.float32)), np.arange(4, dtype=np.float32) / 4)
    assert kiln.iota(0, dtype=np.float32).dtype == np.float32


def test_pairs():
    first, second = np.triu_indices(5, 1)
    same(kiln.pair_sum(A[0], first=2, count=6), (A[0][first] + A[0][second])[2:8])
    bodies = A[0, :, :4].astype(np.float32)
    same(kiln.all_pairs(bodies), np.tile(bodies.sum(0), (5, 1)))


def test_each_call_gets_the_shape_of_its_own_axes():
    on_device = kiln.to_gpu(A)
    for axis in [0, 1, (0, 2), (-1, 1), (), None, 0]:
        same(kiln.sum(on_device, axis), A.sum(axis))
    same(kiln.sum(A, (0, -1), keepdims=True), A.sum((0, -1), keepdims=True))


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_halves_and_complex_numbers_keep_their_type(dtype):
    values = (A[0] * (1 + 2j if dtype == np.complex64 else 1)).astype(dtype)
    same(kiln.sum(values, 0), values.sum(0))
    same(kiln.transpose(values), values.T)


def test_an_identity_means_what_it_says():
    same(
        kiln.reduce(-np.abs(A[0]).astype(np.float32), "fmaxf(a, b)", identity=-np.inf), -np.abs(A[0]).min().astype("f4")
    )
    same(kiln.reduce(np.abs(A[0]), "min(a, b)", 0, identity="~0u >> 1"), np.abs(A[0]).min(0))
    same(kiln.sum(A[0], 0, np.complex128), A[0].sum(0, np.complex128))
    with refused("bad-contract", "`//`"):
        kiln.reduce(A, "sum", map="x // 2")


@pytest.mark.parametrize(
    ("dtype", "op", "identity", "ufunc"),
    [
        ("i2", "min(a, b)", "INT_MAX", np.minimum),
        ("u1", "max(a, b)", -1, np.maximum),
        ("i4", "max(a, b)", -np.inf, np.maximum),
        ("u1", "a & b", -1, np.bitwise_and),
        ("i4", "a & b", 0xFFFFFFFF, np.bitwise_and),
    ],
)
def test_an_identity_that_the_type_cannot_hold_changes_nothing(dtype, op, identity, ufunc):
    values = np.array([240, 250, 248] if dtype != "i4" else [-16, -6, -8], dtype)
    same(kiln.reduce(values, op, identity=identity), ufunc.reduce(values))


@pytest.mark.parametrize(
    ("op", "identity", "answer"), [("max(a, b)", -np.inf, False), ("min(a, b)", "INT_MAX", True), ("a & b", -1, True)]
)
def test_an_identity_that_bool_cannot_hold_changes_nothing(op, identity, answer):
    assert kiln.reduce(np.full(4, answer), op, identity=identity) == answer


@pytest.mark.parametrize(("dtype", "large"), [("u2", 50000), ("i4", -100000), ("u4", 100000)])
def test_a_map_of_integers_has_the_width_of_its_result(dtype, large):
    values = np.array([large, 3, large], dtype)
    wide = "u8" if dtype == "u4" else None
    assert kiln.reduce(values, "sum", dtype=wide, map="x * y", other=values) == 2 * large**2 + 9
    assert kiln.reduce(values, "max", map="x * x", dtype=np.float64) == large**2
    assert kiln.reduce(values, "sum", map="min(max(x, 0), 7)") == values.clip(0, 7).sum()
    wrapped = values.astype("u4") * values.astype("u4")
    assert kiln.reduce(values, "sum", map="unsigned(x) * unsigned(x)") == wrapped.sum(dtype="u8")


def test_a_map_of_uint32_wraps_as_numpys_does():
    values = np.uint32([100000, 3])
    same(kiln.reduce(values, "sum", map="~x + x * x"), (~values + values * values).sum())


def test_an_operator_need_not_take_two_identities():
    values = np.linspace(0, 1, 1000)
    found = kiln.reduce(values, "max(a, b) + log1p(exp(-fabs(a - b)))", identity=-np.inf)
    assert found == pytest.approx(np.logaddexp.reduce(values))


def test_fields_that_an_output_leaves_out_are_not_overwritten():
    records = np.ones((2, 2), [("x", "f4"), ("id", "i4"), ("y", "f4")])
    out = np.zeros_like(records)
    with refused("unsupported-strides", "`result`", "`id`"):
        kiln.transpose(records[["x", "y"]], out=out[["x", "y"]])
    assert not out["id"].any()
    assert kiln.transpose(records[["x", "y"]])["y"].all()


def test_other_reductions():
    same(kiln.prod(A, 0), A.prod(0))
    same(kiln.sum(A, 0, np.float32), A.sum(0, np.float32))
    same(kiln.reduce(A, "sum", map="x * y", other=A + 1), (A * (A + 1)).sum())
    same(kiln.reduce(A, "a | b", 0, identity=0), np.bitwise_or.reduce(A, 0))
    largest, where = kiln.findmax(A, (0, 1), index=True)
    same(largest, A.max((0, 1)))
    same(where, A.reshape(15, 8).argmax(0))
