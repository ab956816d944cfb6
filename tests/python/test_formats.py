"""Quantised inputs, through the C calls, against dequantisers that others wrote.

An identity A, and an f32 C, give back each weight exactly."""
import ctypes
import struct

import numpy as np
import pytest

from gemmlet._library import check, library, open_device

gguf = pytest.importorskip("gguf", reason="the package gguf is the reference for GGUF's formats")
ml_dtypes = pytest.importorskip("ml_dtypes", reason="the package ml_dtypes is the reference for FP4 and FP8")

F16, F32, E4M3, ROW_MAJOR = 1, 3, 7, 101
GGUF_Q4_0, GGUF_Q8_0, GGUF_MXFP4, MXFP4, NVFP4 = range(5, 10)
N, K = 37, 160

random = np.random.default_rng(1)
size = ctypes.c_size_t


def matrix(data, kind):
    return struct.pack("Piiqq", data, kind, ROW_MAJOR, 0, 0)


class Device:
    def __init__(self):
        self.handle = open_device(None)
        self.buffers = []

    def upload(self, array):
        array, memory = np.ascontiguousarray(array), ctypes.c_void_p()
        check(library.gemmlet_alloc(self.handle, array.nbytes, ctypes.byref(memory)))
        self.buffers.append(memory)
        check(library.gemmlet_upload(self.handle, memory, array.ctypes.data, array.nbytes))
        return memory.value

    def download(self, memory, shape, dtype):
        array = np.empty(shape, dtype)
        check(library.gemmlet_download(self.handle, array.ctypes.data, memory, array.nbytes))
        return array

    def dequantise(self, form, codes, scales=None):
        layer = struct.pack("qqPPPPqqiiii", N, K, self.upload(codes), 0 if scales is None else self.upload(scales),
                            0, 0, 0, 0, form, 0, 0, 0)
        room, packed = size(), ctypes.create_string_buffer(32)

        def pack(to):
            check(library.gemmlet_pack_sized(self.handle, ctypes.c_int64(1), layer, size(len(layer)),
                                             ctypes.c_void_p(to), ctypes.byref(room), packed, None))

        pack(None)
        pack(self.upload(np.zeros(room.value, np.uint8)))
        a, c = self.upload(np.eye(K, dtype=np.float16)), self.upload(np.full((K, N), np.nan, np.float32))
        args = struct.pack("qqq", K, N, K) + matrix(a, F16) + packed.raw + matrix(c, F32) + bytes(40)
        check(library.gemmlet_gemm_sized(self.handle, 1, 1, 0, args, len(args)))
        return self.download(c, (K, N), np.float32).T


@pytest.fixture
def device():
    device = Device()
    yield device
    for memory in device.buffers:
        library.gemmlet_free(device.handle, memory)


def draw_bytes(*shape, least=0, most=255):
    return random.integers(least, most + 1, shape, dtype=np.uint8)


def e2m1(codes):
    return np.stack([codes & 15, codes >> 4], -1).reshape(N, K).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


GGUF_FORMATS = [(GGUF_Q4_0, "Q4_0"), (GGUF_Q8_0, "Q8_0"), (GGUF_MXFP4, "MXFP4")]


@pytest.mark.parametrize("form, name", GGUF_FORMATS)
def test_layers_that_gguf_has_quantised(device, form, name):
    kind = gguf.GGMLQuantizationType[name]
    blocks = gguf.quants.quantize(random.standard_normal((N, K), np.float32), kind)
    np.testing.assert_array_equal(device.dequantise(form, blocks), gguf.quants.dequantize(blocks, kind))


@pytest.mark.parametrize("form, name", GGUF_FORMATS)
def test_any_finite_blocks_of_gguf(device, form, name):
    kind = gguf.GGMLQuantizationType[name]
    blocks = draw_bytes(N, K // 32, gguf.GGML_QUANT_SIZES[kind][1])
    if form == GGUF_MXFP4:
        blocks[..., 0] %= 253
    else:
        blocks[..., 1] &= 0xfb
    blocks = blocks.reshape(N, -1)
    np.testing.assert_array_equal(device.dequantise(form, blocks), gguf.quants.dequantize(blocks, kind))


def test_mxfp4(device):
    codes, scales = draw_bytes(N, K // 2), draw_bytes(N, K // 32, most=252)
    scales[0, :2] = 0, 252
    wanted = e2m1(codes) * scales.view(ml_dtypes.float8_e8m0fnu).astype(np.float32).repeat(32, 1)
    np.testing.assert_array_equal(device.dequantise(MXFP4, codes, scales), wanted)


def test_nvfp4(device):
    codes = draw_bytes(N, K // 2)
    scales = np.resize(np.setdiff1d(np.arange(256), [0x7f, 0xff]).astype(np.uint8), (N, K // 16))
    wanted = e2m1(codes) * scales.view(ml_dtypes.float8_e4m3fn).astype(np.float32).repeat(16, 1)
    np.testing.assert_array_equal(device.dequantise(NVFP4, codes, scales), wanted)


@pytest.mark.parametrize("powers_of_two", [0, 1])
def test_activations(device, powers_of_two):
    m, k = 40, 384
    x = (random.standard_normal((m, k)) * 2.0 ** random.integers(-20, 12, (m, 1))).astype(np.float16)
    values, scales = device.upload(np.zeros((m, k), np.uint8)), device.upload(np.zeros((m, 3), np.float32))
    check(library.gemmlet_quantise(device.handle, ctypes.c_int64(m), ctypes.c_int64(k), matrix(device.upload(x), F16),
                                   matrix(values, E4M3), matrix(scales, F32), powers_of_two, None))
    wanted = np.maximum(abs(x.astype(np.float32)).reshape(m, 3, 128).max(-1), np.float32(1e-4)) / np.float32(448)
    if powers_of_two:
        wanted = (2 ** np.ceil(np.log2(wanted.astype(float)))).astype(np.float32)
    np.testing.assert_array_equal(device.download(scales, (m, 3), np.float32), wanted)
    np.testing.assert_array_equal(device.download(values, (m, k), np.uint8),
                                  (x / wanted.repeat(128, 1)).astype(ml_dtypes.float8_e4m3fn).view(np.uint8))
