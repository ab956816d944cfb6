"""FP8 with scales, against the types of ml_dtypes. Small whole numbers keep every sum exact."""
import numpy as np
import pytest

import gemmlet

ml_dtypes = pytest.importorskip("ml_dtypes", reason="the package ml_dtypes gives NumPy its FP8")
E4M3 = ml_dtypes.float8_e4m3fn
random = np.random.default_rng(4)


def draw(*shape, dtype=np.float32):
    return random.integers(-3, 4, shape).astype(dtype)


def dequantise(values, scales, block):
    rows, cols = values.shape[-2:]
    return values.astype(float) * scales.repeat(block[0], -2).repeat(block[1], -1)[..., :rows, :cols]


@pytest.mark.parametrize("block_n", [1, 128])
@pytest.mark.parametrize("left, right, m, n, k", [
    ((), (), 5, 130, 272), ((), (), 1, 7, 129), ((), (), 3, 130, 64), ((), (), 0, 3, 256), ((), (), 2, 3, 0),
    ((2,), (), 3, 9, 256), ((2, 1), (2,), 3, 9, 256)])
def test_blocks(left, right, m, n, k, block_n):
    a, b, bias = draw(*left, m, k, dtype=E4M3), draw(*right, k, n, dtype=E4M3), draw(n)
    scale_a, scale_b = draw(*left, m, -(-k // 128)), draw(*right, -(-k // 128), -(-n // block_n))
    got = gemmlet.scaled_matmul(a, b, scale_a, scale_b, bias=bias, out_dtype=np.float32)
    wanted = dequantise(a, scale_a, (1, 128)) @ dequantise(b, scale_b, (128, block_n)) + bias
    np.testing.assert_array_equal(got, wanted.astype(np.float32), strict=True)


@pytest.mark.parametrize("left, right", [((), (1, 1)), ((3, 1), (1,)), ((1,), (1, 5)), ((2, 3, 1), (2, 1, 5)),
                                         ((2, 1, 1), (1, 1, 1)), ((3, 1), (2, 1, 1))])
def test_tensors_rows_and_columns(left, right):
    a, b, out = draw(2, 3, 256, dtype=E4M3), draw(256, 5, dtype=E4M3), draw(2, 3, 5)
    scale_a, scale_b = draw(*left) + 4, draw(*right) + 4
    wanted = np.maximum(2 * (scale_a * a.astype(float)) @ (scale_b * b.astype(float)) - out, 0)
    gemmlet.scaled_matmul(a, b, scale_a, scale_b, alpha=2, beta=-1, out=out, activation="relu")
    np.testing.assert_array_equal(out, wanted)


@pytest.mark.parametrize("left, right", [
    ((4,), (1, 130)), ((4, 1), (130,)), ((4, 3), (1, 130)), ((4, 1), (3, 2)), ((), (3, 2)), ((4, 3), (2, 3)),
    ((1, 3), (3, 130)), ((4, 2), (2, 2)), ((3, 4), (3, 2))])
def test_other_shapes_are_refused(left, right):
    with pytest.raises(ValueError, match=r"scale_a must be \(4, 3\), and scale_b \(3, 2\) or \(3, 130\)"):
        gemmlet.scaled_matmul(draw(4, 300, dtype=E4M3), draw(300, 130, dtype=E4M3), draw(*left), draw(*right))


@pytest.mark.parametrize("error, cause, changes", [
    (TypeError, "scale_a is a float", {"scale_a": 1.0}),
    (ValueError, "a has the shape", {"a": draw(256, dtype=E4M3)}),
    (ValueError, "scale_a has the shape", {"scale_a": draw(3, 4, 2)}),
    (TypeError, "scale_a is of float64", {"scale_a": draw(4, 1, dtype=float), "scale_b": draw(1)}),
    (TypeError, "scale_b is of float16", {"scale_b": draw(2, 1, dtype=np.float16)}),
    (gemmlet.Error, "needs FP8", {"a": draw(4, 256, dtype=np.int8), "b": draw(256, 5, dtype=np.int8)})])
def test_errors_name_their_cause(error, cause, changes):
    with pytest.raises(error, match=cause):
        gemmlet.scaled_matmul(**{"a": draw(4, 256, dtype=E4M3), "b": draw(256, 5, dtype=E4M3), "scale_a": draw(4, 2),
                                 "scale_b": draw(2, 1), **changes})


@pytest.mark.parametrize("dtype, powers", [(np.float16, False), (ml_dtypes.bfloat16, True)])
@pytest.mark.parametrize("shape", [(5, 300), (2, 3, 256), (70,), (0, 128), (3, 0)])
def test_quantise(shape, dtype, powers):
    x = random.standard_normal(shape).astype(dtype)
    values, scales = gemmlet.quantise(x, power_of_two_scales=powers)
    exact, k = x.astype(np.float32), shape[-1]
    wanted = np.empty((*shape[:-1], -(-k // 128)), np.float32)
    for i in range(wanted.shape[-1]):
        wanted[..., i] = abs(exact[..., 128 * i:128 * i + 128]).max(-1) / np.float32(448)
    if powers:
        wanted = (2 ** np.ceil(np.log2(wanted.astype(float)))).astype(np.float32)
    np.testing.assert_array_equal(scales, wanted, strict=True)
    assert values.dtype == E4M3 and values.shape == shape
    np.testing.assert_array_equal(values.view(np.uint8),
                                  (exact / wanted.repeat(128, -1)[..., :k]).astype(E4M3).view(np.uint8))


def test_what_cannot_be_quantised_is_refused():
    with pytest.raises(TypeError, match="x is of float32, but must be of float16 or bfloat16"):
        gemmlet.quantise(draw(2, 128))
    with pytest.raises(ValueError, match="1 or more dimensions"):
        gemmlet.quantise(np.float16(1))
