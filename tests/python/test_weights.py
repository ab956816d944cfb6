"""Weights, against dequantisers that share nothing with the library. An identity gives back each weight exactly."""
import pickle

import numpy as np
import pytest

import gemmlet
from gemmlet import Weights

random = np.random.default_rng(3)
assert_same = np.testing.assert_array_equal
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]


def dequantise(weights):
    return gemmlet.matmul(np.eye(weights.shape[-2], dtype=np.float16), weights, out_dtype=np.float32)


def transposed(array):
    return np.ascontiguousarray(array.swapaxes(-1, -2))


def words(codes, bits, order=slice(None)):
    """Packs the last dimension, lowest bits first."""
    each = 32 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    codes = codes.reshape(*codes.shape[:-1], -1, each)[..., order]
    return np.ascontiguousarray((codes << bits * np.arange(each)).sum(-1), np.uint32).view(np.int32)


class Layer:
    """Its arrays are (..., k or groups, n)."""

    def __init__(self, *batch, k=96, n=22, bits=4, group_size=32, shuffled=False):
        self.bits, self.group_size = bits, group_size
        group = np.arange(k, dtype=np.int32) // (k if group_size == -1 else group_size)
        group = np.broadcast_to(group, (*batch, k))
        self.g_idx = np.ascontiguousarray(random.permuted(group, axis=-1)) if shuffled else None
        self.group, shape = self.g_idx if shuffled else group, (*batch, group.max() + 1, n)
        self.codes, self.zeros = random.integers(0, 2**bits, (*batch, k, n)), random.integers(0, 2**bits, shape)
        self.scales = (random.integers(1, 8, shape) / 4).astype(np.float16)
        scales, zeros = (np.take_along_axis(each, self.group[..., None], -2) for each in (self.scales, self.zeros))
        self.values = scales * (self.codes - zeros)

    def gptq(self, v2=False):
        return {"qweight": transposed(words(transposed(self.codes), self.bits)), "scales": self.scales,
                "qzeros": words((self.zeros - (not v2)) % 2**self.bits, self.bits), "group_size": self.group_size,
                "bits": self.bits, "g_idx": self.g_idx, "v2": v2}

    def awq(self):
        return {"qweight": words(self.codes, 4, AWQ_ORDER), "qzeros": words(self.zeros, 4, AWQ_ORDER),
                "scales": self.scales, "group_size": self.group_size}

    def compressed_tensors(self):
        return {"weight_packed": words(transposed(self.codes), self.bits), "weight_scale": transposed(self.scales),
                "weight_zero_point": transposed(words(self.zeros, self.bits)), "group_size": self.group_size,
                "bits": self.bits, "g_idx": self.g_idx}


@pytest.mark.parametrize("batch, keywords", [
    ((), {}), ((2,), {"bits": 8}), ((), {"group_size": -1, "k": 43}), ((), {"group_size": 64}),
    ((2,), {"shuffled": True, "k": 93})])
def test_integer_formats(batch, keywords):
    layer = Layer(*batch, **keywords)
    k = 43 if layer.group_size == -1 else None
    made = [Weights.from_gptq(**layer.gptq(), k=k), Weights.from_gptq(**layer.gptq(v2=True), k=k),
            Weights.from_compressed_tensors(**layer.compressed_tensors(), k=k)]
    if layer.bits == 4 and layer.g_idx is None:
        made.append(Weights.from_awq(**layer.awq()))
    for weights in made:
        assert weights.shape == layer.values.shape
        assert_same(dequantise(weights), layer.values)


def test_symmetric_weights_have_no_zero_points():
    layer = Layer()
    weights = Weights.from_compressed_tensors(**{**layer.compressed_tensors(), "weight_zero_point": None})
    assert_same(dequantise(weights), layer.scales[layer.group] * (layer.codes - 8))


def test_a_shard_has_all_the_groups():
    layer = Layer(shuffled=True)
    arrays = layer.gptq()
    arrays.update(qweight=arrays["qweight"][4:8], g_idx=layer.g_idx[32:64])
    assert_same(dequantise(Weights.from_gptq(**arrays)), layer.values[32:64])


@pytest.mark.parametrize("name", ["Q4_0", "Q8_0", "MXFP4"])
def test_gguf(name):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType[name]
    data = gguf.quants.quantize(random.standard_normal((2, 19, 96), np.float32), kind)
    assert_same(dequantise(Weights.from_gguf(data, kind)), transposed(gguf.quants.dequantize(data, kind)))


def test_fp4():
    types = pytest.importorskip("ml_dtypes")
    codes = random.integers(0, 16, (2, 18, 96), np.uint8)
    pairs, values = codes[..., ::2] | codes[..., 1::2] << 4, codes.view(types.float4_e2m1fn).astype(float)
    powers = random.integers(120, 135, (2, 18, 3), np.uint8)
    for blocks in pairs, pairs.reshape(2, 18, 3, 16):
        assert_same(dequantise(Weights.from_mxfp4(blocks, powers)),
                    transposed(values * 2 ** (powers - 127.0).repeat(32, -1)))
    scales = random.uniform(0, 9, (2, 18, 6)).astype(types.float8_e4m3fn)
    got = gemmlet.matmul(np.eye(96, dtype=np.float16), Weights.from_nvfp4(pairs, scales), out_dtype=np.float32,
                         scale_n=np.array([[2], [3]], np.float32))
    assert_same(got, transposed(values * scales.astype(float).repeat(16, -1)) * [[[2]], [[3]]])


@pytest.mark.parametrize("left, batch", [((96,), ()), ((2, 3, 96), ()), ((2, 1, 3, 96), (3,)), ((0, 96), ())])
def test_shapes_are_those_of_the_operator(left, batch):
    a, layer = random.integers(-2, 3, left).astype(np.float16), Layer(*batch)
    got = gemmlet.matmul(a, Weights.from_awq(**layer.awq()), out_dtype=np.float32)
    assert got.shape == (a @ layer.values).shape
    assert_same(got, a @ layer.values)


def test_gated_experts_outlive_their_checkpoint():
    a, layer = random.integers(-1, 2, (4, 96)).astype(np.float16), Layer(3)
    arrays, gather = layer.awq(), np.array([3, 0, 0, 2, 1], np.int32)
    gate, up = (Weights.from_awq(**arrays, rows=rows) for rows in ("even", "odd"))
    for name in "qweight", "qzeros", "scales":
        arrays[name][...] = 0
    got = gemmlet.grouped_matmul(a, gate, np.array([2, 2, 5], np.int32), gather=gather, b2=up, activation="relu",
                                 out_dtype=np.float32)
    z = np.concatenate([a[gather[:2]] @ layer.values[0], a[gather[2:]] @ layer.values[2]])
    assert_same(got, (np.maximum(z[:, ::2], 0) * z[:, 1::2]).astype(np.float32))


def formats():
    layer = Layer(2, shuffled=True)
    return [(Weights.from_gptq, layer.gptq()), (Weights.from_awq, layer.awq()),
            (Weights.from_compressed_tensors, layer.compressed_tensors()),
            (Weights.from_gguf, {"data": np.zeros((2, 5, 36), np.uint8), "kind": "Q4_0"}),
            (Weights.from_mxfp4, {"blocks": np.zeros((2, 5, 3, 16), np.uint8), "scales": np.ones((2, 5, 3), np.uint8)}),
            (Weights.from_nvfp4, {"weight": np.zeros((5, 24), np.uint8), "weight_scale": np.ones((5, 3), np.uint8)})]


@pytest.mark.parametrize("make, arguments", formats())
def test_every_array_must_fit_its_format(make, arguments):
    make(**arguments)
    for name, array in arguments.items():
        if not isinstance(array, np.ndarray):
            continue
        for axis in [-1] if name == "data" else range(array.ndim):
            with pytest.raises(ValueError, match="has the shape"):
                make(**{**arguments, name: array.take(range(array.shape[axis] // 2 - (name == "data")), axis)})
        with pytest.raises(ValueError, match=f"{name} has the strides"):
            make(**{**arguments, name: array.repeat(2, -1)[..., ::2]})
        with pytest.raises(TypeError, match=f"{name} is of float32"):
            make(**{**arguments, name: array.astype(np.float32)})
        with pytest.raises(TypeError, match=f"{name} is a list"):
            make(**{**arguments, name: array.tolist()})


@pytest.mark.parametrize("error, cause, changes", [
    (ValueError, "bits is 3", {"bits": 3}), (ValueError, "scales has the shape", {"bits": 8}),
    (ValueError, "group_size is 0", {"group_size": 0}), (ValueError, r"call for \(1, 22\)", {"group_size": -1}),
    (ValueError, "qweight has the shape", {"k": 97}), (ValueError, "rows is 'first'", {"rows": "first"}),
    (TypeError, "qzeros is a NoneType, but qweight is", {"qzeros": None}),
    (ValueError, "group_size is a float", {"group_size": 32.0}), (ValueError, "bits is a float", {"bits": 4.0}),
    (ValueError, "k is a float", {"k": 96.0}),
    (gemmlet.Error, "multiple of 32", {"group_size": 40}),
    (gemmlet.Error, r"g_idx\[0\] is 3", {"g_idx": np.full(96, 3, np.int32)})])
def test_wrong_options_are_named(error, cause, changes):
    with pytest.raises(error, match=cause):
        Weights.from_gptq(**{**Layer().gptq(), **changes})


def test_wrong_uses_are_refused():
    a, weights = np.ones((2, 96), np.float16), Weights.from_gptq(**Layer().gptq())
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(weights)
    with pytest.raises(ValueError, match="kind is 'Q4_K'"):
        Weights.from_gguf(np.zeros((1, 144), np.uint8), "Q4_K")
    with pytest.raises(ValueError, match="cannot be multiplied"):
        gemmlet.matmul(a[:, :64], weights)
    with pytest.raises(gemmlet.Error, match="need f16 or bf16"):
        gemmlet.matmul(a.astype(np.float32), weights)
    with pytest.raises(TypeError, match="both be Weights"):
        gemmlet.matmul(a, weights, b2=np.ones((96, 22), np.float16))
    with pytest.raises(ValueError, match="same format"):
        gemmlet.matmul(a, weights, b2=Weights.from_gptq(**Layer(bits=8).gptq()))
    with pytest.raises(gemmlet.Error, match="GEMMLET_AXIS_K"):
        gemmlet.grouped_matmul(a, weights, np.array([96], np.int32))
