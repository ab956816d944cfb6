"""The installed package on NumPy's arrays. Small whole numbers keep every sum exact."""
import math
import subprocess
import sys

import numpy as np
import pytest

import gemmlet

random = np.random.default_rng(1)


def draw(*shape, dtype=np.float32):
    return random.integers(-3, 4, shape).astype(dtype)


def assert_same(got, wanted):
    assert type(got) is np.ndarray and got.shape == wanted.shape
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("dtype, result", [(np.float16, np.float16), (np.float32, np.float32), (">f4", np.float32),
                                           (np.float64, np.float64), (np.int8, np.int32)])
def test_types(dtype, result):
    a, b = draw(33, 17, dtype=dtype), draw(17, 9, dtype=dtype)
    got = gemmlet.matmul(a, b)
    assert got.dtype == result
    assert_same(got, a.astype(float) @ b.astype(float))


@pytest.mark.parametrize("left, right", [
    ((5,), (5,)), ((5,), (5, 3)), ((4, 5), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,)), ((2, 3, 4, 5), (5, 3)),
    ((4, 5), (2, 5, 3)), ((2, 1, 4, 5), (3, 5, 2)), ((2, 3, 1, 5), (2, 1, 5, 3)), ((0, 5), (5, 3)), ((4, 0), (0, 3)),
    ((0, 4, 5), (5, 3)), ((2, 0, 4, 5), (2, 1, 5, 3)), ((1, 4, 5), (0, 5, 3))])
def test_shapes_are_those_of_the_operator(left, right):
    a, b = draw(*left), draw(*right)
    assert_same(gemmlet.matmul(a, b), np.asarray(a @ b))


def test_any_strides_are_read_and_written():
    a, b, whole = draw(12, 14)[::-2, ::2], np.broadcast_to(draw(1, 5), (7, 5)), draw(6, 10)
    wanted = whole.copy()
    wanted[:, ::2] = a @ b - 2 * whole[:, ::2]
    out = whole[:, ::2]
    assert gemmlet.matmul(a, b, out=out, beta=-2) is out
    assert_same(whole, wanted)


def test_every_term():
    a, b, b2, addend = draw(2, 6, 7), draw(7, 5), draw(7, 5), draw(6, 5)
    bias, bias2, scale_n, scale_n2, bias_m, scale_m = draw(2, 5), draw(5), draw(5), np.float32(2), draw(6), draw(2, 6)
    z = np.empty((2, 6, 5), np.float32)
    got = gemmlet.matmul(a, b, alpha=2, beta=3, addend=addend, bias=bias, bias_m=bias_m, scale_m=scale_m,
                         scale_n=scale_n, activation="relu", save_z=z, b2=b2, bias2=bias2, scale_n2=scale_n2)
    rows = 2 * scale_m[..., None]
    assert_same(z, rows * scale_n * (a @ b) + 3 * addend + bias_m[:, None] + bias[:, None])
    assert_same(got, np.maximum(z, 0) * (rows * scale_n2 * (a @ b2) + bias2))
    assert_same(gemmlet.matmul(a, b, activation="relu", derivative_at=z), (a @ b) * (z > 0))
    assert_same(gemmlet.matmul(a, b, addend=addend), a @ b + addend)


@pytest.mark.parametrize("name, function", [
    ("silu", lambda z: z / (1 + np.exp(-z))),
    ("gelu_erf", lambda z: z / 2 * (1 + np.vectorize(math.erf)(z / math.sqrt(2)))),
    ("gelu_tanh", lambda z: z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))))])
def test_activations(name, function):
    a, b = draw(8, 4, dtype=float) / 4, draw(4, 8, dtype=float)
    np.testing.assert_allclose(gemmlet.matmul(a, b, activation=name), function(a @ b), rtol=0, atol=1e-13)


def test_precisions():
    a, b = np.full((64, 64), 1 + 2.0**-14, np.float32), np.eye(64, dtype=np.float32)
    assert_same(gemmlet.matmul(a, b), a)
    assert_same(gemmlet.matmul(a, b, precision="split"), a)
    assert_same(gemmlet.matmul(a, b, precision="tf32", batch_invariant=True), np.ones_like(a))


def test_a_row_has_the_same_bits_in_any_batch():
    a, b = random.normal(size=(70, 4096)).astype(np.float32), random.normal(size=(4096, 16)).astype(np.float32)
    assert_same(gemmlet.matmul(a[:1], b, batch_invariant=True), gemmlet.matmul(a, b, batch_invariant=True)[:1])


def test_an_epilogue_of_your_own():
    text = """float gemmlet_epilogue(float z, int64_t row, int64_t col, int64_t entry, const void *data)
              { return z + (float)(((const int64_t *)data)[entry] + 10 * row + col); }"""
    a, b, data = draw(2, 3, 4), draw(4, 5), np.array([100, 200], np.int64)
    assert_same(gemmlet.matmul(a, b, epilogue=text, epilogue_data=data),
                a @ b + data[:, None, None] + 10 * np.arange(3)[:, None] + np.arange(5))
    with pytest.raises(gemmlet.Error, match="does not compile"):
        gemmlet.matmul(a, b, epilogue="nonsense")
    with pytest.raises(ValueError, match="one stride"):
        gemmlet.matmul(draw(2, 1, 3, 4), draw(3, 4, 5), epilogue=text, epilogue_data=data)


def test_scaled_products():
    a, b, rows, cols = draw(6, 16, dtype=np.int8), draw(16, 6, dtype=np.int8), draw(6, 1), draw(1, 6)
    exact = a.astype(float) @ b
    assert_same(gemmlet.scaled_matmul(a, b, rows, cols), rows * exact * cols)
    got = gemmlet.scaled_matmul(a, b, np.float32(2), np.ones(1, np.float32), bias=cols[0], out_dtype=np.float16)
    assert got.dtype == np.float16
    assert_same(got, 2 * exact + cols)
    with pytest.raises(ValueError, match=r"scale_a has the shape \(1, 6\)"):
        gemmlet.scaled_matmul(a, b, cols, cols)


@pytest.mark.parametrize("error, words, changes", [
    (ValueError, "cannot be multiplied", {"b": draw(5, 5)}),
    (ValueError, "do not broadcast", {"a": draw(2, 3, 4), "b": draw(3, 4, 5)}),
    (ValueError, "bias has the shape", {"bias": draw(3)}),
    (ValueError, "addend has the shape", {"addend": draw(1, 5)}),
    (ValueError, "out has the shape", {"out": draw(2, 3, 5)}),
    (ValueError, "out is read-only", {"out": np.broadcast_to(np.float32(0), (3, 5))}),
    (ValueError, "beta is 1", {"beta": 1, "out": None}),
    (ValueError, "activation is 'gelu', but .*'gelu_tanh'", {"activation": "gelu"}),
    (ValueError, "precision is 'high'", {"precision": "high"}),
    (ValueError, "alpha is a NoneType", {"alpha": None}),
    (ValueError, "sm_limit is a float", {"sm_limit": 1.5}),
    (TypeError, "a is a list", {"a": [[1.0]]}),
    (TypeError, "b is a NoneType", {"b": None}),
    (TypeError, "b is of int64", {"b": draw(4, 5, dtype=np.int64)}),
    (TypeError, "out_dtype", {"out_dtype": np.float16}),
    (gemmlet.Error, "f64", {"b": draw(4, 5, dtype=float)}),
    (gemmlet.Error, "sm_limit is -1", {"sm_limit": -1})])
def test_errors_name_their_cause_and_change_nothing(error, words, changes):
    out = np.full((3, 5), 7, np.float32)
    with pytest.raises(error, match=words):
        gemmlet.matmul(**{"a": draw(3, 4), "b": draw(4, 5), "out": out, **changes})
    assert (out == 7).all()


def test_numpys_scalars_serve_as_numbers():
    a, b = draw(3, 4), draw(4, 5)
    assert_same(gemmlet.matmul(a, b, alpha=np.float32(2), sm_limit=np.int64(1)), 2 * a @ b)


@pytest.mark.parametrize("left, right", [(np.s_[:3, :5], np.s_[3:, :5]), (np.s_[:3, 5:], np.s_[:3, :5]),
                                         (np.s_[:3, ::2], np.s_[:3, 1::2]), (np.s_[::-2, :5], np.s_[4::-2, :5])])
def test_outputs_may_interleave(left, right):
    a, b, whole = draw(3, 4), draw(4, 5), draw(6, 10)
    gemmlet.matmul(a, b, out=whole[left], save_z=whole[right], activation="relu")
    assert_same(whole[left], np.maximum(a @ b, 0))
    assert_same(whole[right], a @ b)


@pytest.mark.parametrize("outputs", [
    lambda x: {"out": x[:3, :5], "save_z": x[:3, :5]}, lambda x: {"out": x[:3, :5], "save_z": x[2:5, 4:9]},
    lambda x: {"out": x[:3, :5], "save_z": x[:5, :3].T}, lambda x: {"out": x[:3, 5:], "save_z": x[2::-1, 5:]},
    lambda x: {"out": np.lib.stride_tricks.as_strided(x, (3, 5), (0, 4))},
    lambda x: {"save_z": np.lib.stride_tricks.as_strided(x, (3, 5), (16, 4))}])
def test_outputs_that_overlap_are_refused(outputs):
    whole = np.full((6, 10), 7, np.float32)
    with pytest.raises(ValueError, match="overlap"):
        gemmlet.matmul(draw(3, 4), draw(4, 5), activation="relu", **outputs(whole))
    assert (whole == 7).all()


PROGRAM = """
import ctypes as c, sys
blas, handle, memory, one = c.CDLL(None), c.c_void_p(), c.c_void_p(), c.byref(c.c_float(1))
blas.cublasCreate_v2(c.byref(handle))
blas.gemmlet_cublas_device.restype = c.c_void_p
blas.gemmlet_alloc(c.c_void_p(blas.gemmlet_cublas_device(handle)), c.c_size_t(64), c.byref(memory))
for ld in 1, 1, 0:
    blas.cublasSgemm_v2(handle, 0, 0, 1, 1, 1, one, memory, ld, memory, 1, one, c.c_void_p(memory.value + 32), 1)
sys.exit(int(sys.argv[1]))
"""


def test_a_program_runs_under_the_preload():
    run = [sys.executable, "-m", "gemmlet", "run", "--"]
    ended = subprocess.run([*run, sys.executable, "-c", PROGRAM, "3"], capture_output=True, text=True)
    assert ended.returncode == 3 and "a leading dimension" in ended.stderr
    assert ended.stderr.endswith("served 2 calls, passed on 1\n")
    ended = subprocess.run([*run, "no-such-program"], capture_output=True, text=True)
    assert ended.returncode == 127 and "cannot run no-such-program" in ended.stderr


ENDS = np.array([4, 4, 5, 11], np.int32)
GROUPS = [slice(0, 4), slice(4, 4), slice(4, 5), slice(5, 11)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
def test_groups_of_rows_and_along_k(dtype):
    a, b, other = draw(13, 7, dtype=dtype), draw(4, 7, 5, dtype=dtype), draw(13, 5, dtype=dtype)
    rows = [a[r].astype(float) @ b[g] for g, r in enumerate(GROUPS)]
    assert_same(gemmlet.grouped_matmul(a, b, ENDS), np.concatenate(rows + [np.zeros((2, 5))]))
    assert_same(gemmlet.grouped_matmul(a.T, other, ENDS), np.stack([a[r].T.astype(float) @ other[r] for r in GROUPS]))


def test_groups_with_indices_and_terms():
    a, b, bias, weights, out, z = draw(6, 7), draw(4, 7, 5), draw(4, 5), draw(13), draw(20, 5), draw(13, 5)
    gather, scatter = random.integers(0, 6, 13, np.int32), random.permutation(20)[:13].astype(np.int32)
    wanted, wanted_z = out.copy(), z.copy()
    for g, r in enumerate(GROUPS):
        wanted_z[r] = weights[r, None] * (a[gather[r]] @ b[g]) + bias[g] + 2 * out[scatter[r]]
        wanted[scatter[r]] = np.maximum(wanted_z[r], 0)
    assert gemmlet.grouped_matmul(a, b, ENDS, gather=gather, scatter=scatter, bias=bias, scale_m=weights, out=out,
                                  beta=2, save_z=z, activation="relu") is out
    assert_same(out, wanted)
    assert_same(z, wanted_z)
    assert_same(gemmlet.grouped_matmul(z.T, a, ENDS, gather=gather), np.stack([z[r].T @ a[gather[r]] for r in GROUPS]))


@pytest.mark.parametrize("limit, keywords", [(7, {}), (2.5, {"gate_limit": 2.5})])
def test_the_clamped_gate(limit, keywords):
    a, b, b2 = draw(11, 7), draw(4, 7, 5), draw(4, 7, 5)
    gate, up = (np.concatenate([a[r] @ w[g] for g, r in enumerate(GROUPS)]).astype(float) for w in (b, b2))
    gate, up = np.minimum(gate, limit), np.clip(up, -limit, limit)
    got = gemmlet.grouped_matmul(a, b, ENDS, b2=b2, activation="clamped_swiglu", **keywords)
    assert np.all(abs(got - gate / (1 + np.exp(-1.702 * gate)) * (up + 1)) <= 2 ** -20 * abs(gate * (up + 1)))


def test_groups_may_have_no_tokens():
    none, zeros = np.zeros(0, np.int32), np.zeros(4, np.int32)
    assert_same(gemmlet.grouped_matmul(draw(3, 7), draw(4, 7, 5), zeros, gather=none, scatter=none), np.zeros((0, 5)))
    assert_same(gemmlet.grouped_matmul(draw(7, 0), draw(3, 5), zeros, gather=none), np.zeros((4, 7, 5)))
    assert_same(gemmlet.grouped_matmul(draw(3, 7), draw(0, 7, 5), none), np.zeros((3, 5)))


@pytest.mark.parametrize("left, right, keywords, cause", [
    ((4, 11, 7), (7, 5), {}, "a must have 2 dimensions"), ((11, 7), (3, 7, 5), {}, "b has 3 matrices"),
    ((11, 7), (4, 6, 5), {}, "a has 7 columns"), ((7, 11), (11, 5), {"gather": ENDS}, "has 4 rows"),
    ((7, 11), (11, 5), {"scatter": ENDS}, "needs groups of rows"), ((0, 7), (4, 7, 5), {"gather": ENDS}, "no rows"),
    ((11, 7), (4, 7, 5), {"scatter": ENDS}, "scatter has 4"), ((11, 7), (4, 7, 5), {"bias": draw(3, 5)}, "bias has"),
    ((11, 7), (4, 7, 5), {"gather": np.arange(11)}, "gather is of int64")])
def test_wrong_groups_are_named(left, right, keywords, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        gemmlet.grouped_matmul(draw(*left), draw(*right), ENDS, **keywords)
