"""Arrays that are used where they are. The emulator's memory is the host's, so NumPy can stand in for a GPU library."""
import ctypes
import itertools
import os

import numpy as np
import pytest

import gemmlet
from gemmlet._library import check, library, open_device

pytestmark = pytest.mark.skipif(not os.environ.get("GEMMLET_DEVICE", "").startswith("emu"), reason="not the emulator")
random = np.random.default_rng(2)


class OnGpu:
    """Also its own array namespace."""

    device, float32, int8 = "the GPU", np.float32, np.int8

    def __init__(self, values, index=0):
        self.values, self.index, self.dtype, self.streams = values, index, values.dtype, []
        self.shape = values.shape

    def __dlpack_device__(self):
        return 2, self.index

    def __dlpack__(self, stream):
        self.streams.append(stream)
        return self.values.__dlpack__()

    def __array_namespace__(self):
        return self

    def empty(self, shape, dtype, device):
        assert device == self.device
        return OnGpu(draw(*shape, dtype=dtype))

    def zeros(self, shape, dtype, device):
        array = self.empty(shape, dtype, device)
        array.values[...] = 0
        return array


def draw(*shape, dtype=np.float32):
    values, memory = random.integers(-3, 4, shape).astype(dtype), ctypes.c_void_p()
    check(library.gemmlet_alloc(open_device("cuda:0"), values.nbytes + 1, ctypes.byref(memory)))
    array = np.ndarray(shape, dtype, (ctypes.c_char * values.nbytes).from_address(memory.value))
    array[...] = values
    return array


@pytest.fixture
def calls(monkeypatch):
    """The batch count of each call of the library."""
    counts, real = [], library.gemmlet_gemm_sized
    monkeypatch.setattr(library, "gemmlet_gemm_sized", lambda *given: counts.append(given[1]) or real(*given))
    return counts


def multiply(a, b, **terms):
    return gemmlet.matmul(OnGpu(a), OnGpu(b), **{name: OnGpu(x) for name, x in terms.items()}).values


def test_the_result_is_of_the_same_kind_and_waits_for_the_inputs():
    a, b = OnGpu(draw(4, 5)), OnGpu(draw(5, 3))
    got = gemmlet.matmul(a, b)
    assert type(got) is OnGpu and a.streams == b.streams == got.streams == [1]
    np.testing.assert_array_equal(got.values, a.values @ b.values)


def test_every_order_of_axes():
    def permuted(shape, order):
        return draw(*[shape[i] + 1 for i in order]).transpose(np.argsort(order))[tuple(map(slice, shape))]

    orders = [order for order in itertools.permutations(range(4)) if order[-1] >= 2]
    for i, order in enumerate(orders):
        a, b = permuted((2, 3, 4, 5), order), permuted((2, 3, 5, 6), orders[5 * i % len(orders)])
        out = permuted((2, 3, 4, 6), orders[-i])
        multiply(a, b, out=out)
        np.testing.assert_array_equal(out, a @ b)


@pytest.mark.parametrize("a, b, bias, counts", [
    (lambda: draw(2, 3, 4, 5), lambda: draw(5, 6), (6,), [1]),
    (lambda: draw(7, 3, 5)[:, -1:], lambda: draw(6, 5).T, (6,), [1]),
    (lambda: draw(2, 3, 4, 5), lambda: draw(5, 6), (2, 3, 6), [6]),
    (lambda: draw(3, 9, 5)[:, :4], lambda: draw(5, 6), (), [3]),
    (lambda: draw(3, 5, 4).transpose(0, 2, 1), lambda: draw(5, 6), (6,), [3]),
    (lambda: draw(2, 3, 4, 5), lambda: draw(2, 3, 5, 6), (6,), [6]),
    (lambda: draw(2, 4, 3, 5).transpose(0, 2, 1, 3), lambda: draw(2, 3, 5, 6), (6,), [3, 3]),
    (lambda: draw(2, 4, 5)[::-1], lambda: draw(2, 5, 6), (6,), [1, 1]),
    (lambda: np.lib.stride_tricks.as_strided(draw(4, 5), (2, 4, 5), (0, 20, 4)), lambda: draw(5, 6), (6,), [1, 1])])
def test_a_batch_takes_the_fewest_calls(calls, a, b, bias, counts):
    a, b, bias = a(), b(), draw(*bias)
    np.testing.assert_array_equal(multiply(a, b, bias=bias), a @ b + (bias[..., None, :] if bias.ndim else bias))
    assert calls == counts


def test_what_cannot_be_read_in_place_is_refused():
    with pytest.raises(ValueError, match="a has no contiguous axis"):
        multiply(draw(8, 8)[::2, ::2], draw(4, 4))
    with pytest.raises(ValueError, match="out has the strides"):
        multiply(draw(4, 4), draw(4, 4), out=draw(8, 8)[::2, ::2])
    with pytest.raises(TypeError, match="b is not an array on a's GPU"):
        gemmlet.matmul(OnGpu(draw(4, 4)), OnGpu(draw(4, 4), index=1))
    a = draw(4, 4)
    with pytest.raises(gemmlet.Error, match="overlap") as raised:
        multiply(a, draw(4, 4), out=a)
    assert raised.value.status == "invalid argument"


def test_one_call_of_several_never_writes_what_another_reads():
    a, b, c = draw(2, 4, 4), draw(2, 4, 4), draw(2, 4, 4)[::-1]
    with pytest.raises(ValueError, match="out overlaps or interleaves with a"):
        multiply(a, b, out=a[::-1])
    with pytest.raises(ValueError, match="with addend"):
        multiply(a, b, out=c, addend=c[::-1])
    with pytest.raises(ValueError, match="with out"):
        multiply(a[::-1], b, out=np.lib.stride_tricks.as_strided(c, strides=(0, 16, 4)))
    wanted = a @ b + c
    np.testing.assert_array_equal(multiply(a, b, out=c, addend=c), wanted)


def test_an_empty_batch_may_have_any_strides():
    assert multiply(draw(1, 3, 4)[:0], draw(4), addend=draw(1, 3)[:0, ::-1]).shape == (0, 3)


def test_groups_are_one_call_on_strided_weights(calls):
    a, weights, ends = draw(9, 8)[:, :6], draw(2, 10, 6), draw(2, dtype=np.int32)
    ends[...] = 3, 8
    b = weights[:, ::2].transpose(0, 2, 1)
    got = gemmlet.grouped_matmul(OnGpu(a), OnGpu(b), OnGpu(ends)).values
    np.testing.assert_array_equal(got, np.concatenate([a[:3] @ b[0], a[3:8] @ b[1], np.zeros((1, 5))]))
    assert calls == [2]


def test_weights_are_packed_and_used_in_place(calls):
    a, data, codes = draw(2, 3, 32, dtype=np.float16), draw(2, 5, 34, dtype=np.uint8), draw(2, 5, 32, dtype=np.int8)
    data[..., :2], data[..., 2:] = np.array([2], np.float16).view(np.uint8), codes.view(np.uint8)
    weights = gemmlet.Weights.from_gguf(OnGpu(data), "Q8_0")
    data[...] = 0
    got = gemmlet.matmul(OnGpu(a), weights, out_dtype=np.float32).values
    np.testing.assert_array_equal(got, 2 * a @ codes.transpose(0, 2, 1))
    assert calls == [2]
    with pytest.raises(TypeError, match="b is not an array on a's GPU"):
        gemmlet.matmul(OnGpu(a, index=1), weights)
