"""Quantised inputs, over their whole range, against dequantisers that others wrote.

An identity A, and an f32 C, give back each weight exactly."""
import numpy as np
import pytest

import gemmlet
from gemmlet import Weights

gguf = pytest.importorskip("gguf", reason="the package gguf is the reference for GGUF's formats")
ml_dtypes = pytest.importorskip("ml_dtypes", reason="the package ml_dtypes is the reference for FP4 and FP8")

N, K = 37, 160

random = np.random.default_rng(1)


def dequantise(weights):
    return gemmlet.matmul(np.eye(K, dtype=np.float16), weights, out_dtype=np.float32).T


def draw_bytes(*shape, least=0, most=255):
    return random.integers(least, most + 1, shape, dtype=np.uint8)


def e2m1(codes):
    return np.stack([codes & 15, codes >> 4], -1).reshape(N, K).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


GGUF_FORMATS = ["Q4_0", "Q8_0", "MXFP4"]


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_layers_that_gguf_has_quantised(name):
    kind = gguf.GGMLQuantizationType[name]
    blocks = gguf.quants.quantize(random.standard_normal((N, K), np.float32), kind)
    np.testing.assert_array_equal(dequantise(Weights.from_gguf(blocks, name)), gguf.quants.dequantize(blocks, kind))


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_any_finite_blocks_of_gguf(name):
    kind = gguf.GGMLQuantizationType[name]
    blocks = draw_bytes(N, K // 32, gguf.GGML_QUANT_SIZES[kind][1])
    if name == "MXFP4":
        blocks[..., 0] %= 253
    else:
        blocks[..., 1] &= 0xfb
    blocks = blocks.reshape(N, -1)
    np.testing.assert_array_equal(dequantise(Weights.from_gguf(blocks, name)), gguf.quants.dequantize(blocks, kind))


def test_mxfp4():
    codes, scales = draw_bytes(N, K // 2), draw_bytes(N, K // 32, most=252)
    scales[0, :2] = 0, 252
    wanted = e2m1(codes) * scales.view(ml_dtypes.float8_e8m0fnu).astype(np.float32).repeat(32, 1)
    np.testing.assert_array_equal(dequantise(Weights.from_mxfp4(codes, scales)), wanted)


def test_nvfp4():
    codes = draw_bytes(N, K // 2)
    scales = np.resize(np.setdiff1d(np.arange(256), [0x7f, 0xff]).astype(np.uint8), (N, K // 16))
    wanted = e2m1(codes) * scales.view(ml_dtypes.float8_e4m3fn).astype(np.float32).repeat(16, 1)
    np.testing.assert_array_equal(dequantise(Weights.from_nvfp4(codes, scales)), wanted)


@pytest.mark.parametrize("powers_of_two", [False, True])
def test_activations(powers_of_two):
    m, k = 40, 384
    x = (random.standard_normal((m, k)) * 2.0 ** random.integers(-20, 12, (m, 1))).astype(np.float16)
    values, scales = gemmlet.quantise(x, power_of_two_scales=powers_of_two)
    wanted = np.maximum(abs(x.astype(np.float32)).reshape(m, 3, 128).max(-1), np.float32(1e-4)) / np.float32(448)
    if powers_of_two:
        wanted = (2 ** np.ceil(np.log2(wanted.astype(float)))).astype(np.float32)
    np.testing.assert_array_equal(scales, wanted)
    np.testing.assert_array_equal(values.view(np.uint8),
                                  (x / wanted.repeat(128, 1)).astype(ml_dtypes.float8_e4m3fn).view(np.uint8))
