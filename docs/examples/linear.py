#!/usr/bin/env python3
"""gemmlet from Python, with ctypes alone: a linear layer, Y = ReLU(X W' + bias), checked in plain Python.

The argument is the library's path, if the loader cannot find it. `data` may also be a PyTorch tensor's data_ptr().
"""
import sys
from contextlib import ExitStack
from ctypes import (CDLL, POINTER, Array, Structure, byref, c_char_p, c_double, c_float, c_int, c_int32, c_int64,
                    c_size_t, c_uint32, c_void_p, sizeof)

F32, ROW_MAJOR, COL_MAJOR, RELU = 3, 101, 102, 1


class Matrix(Structure):
    """gemmlet_input and gemmlet_output."""
    _fields_ = [("data", c_void_p), ("type", c_int), ("layout", c_int), ("ld", c_int64), ("stride", c_int64)]


class Vector(Structure):
    _fields_ = [("data", c_void_p), ("type", c_int), ("single", c_int32), ("stride", c_int64)]


class Args(Structure):
    """gemmlet_args. It grows only at its end, and each call gives its size, so later libraries take this one too."""
    _fields_ = [
        ("m", c_int64), ("n", c_int64), ("k", c_int64), ("a", Matrix), ("b", Matrix), ("c", Matrix),
        ("stream", c_void_p), ("workspace", c_void_p), ("workspace_size", c_size_t),
        ("config", c_char_p), ("precision", c_int), ("flags", c_uint32),
        ("scale_m", Vector), ("scale_n", Vector), ("bias_m", Vector), ("bias_n", Vector),
        ("addend", Matrix), ("save_z", Matrix), ("derivative_at", Matrix),
        ("b2", Matrix), ("scale_n2", Vector), ("bias_n2", Vector),
        ("device_alpha", c_void_p), ("device_beta", c_void_p),
        ("epilogue_source", c_char_p), ("epilogue_name", c_char_p), ("epilogue_data", c_void_p),
        ("activation", c_int), ("reserved", c_uint32),
    ]


def load(path: str) -> CDLL:
    """The library, with typed calls that raise an exception when they fail."""
    lib = CDLL(path)

    def check(status: object, *_: object) -> None:
        if status:
            raise RuntimeError(lib.gemmlet_last_error().decode())

    def declare(name: str, *types: type) -> None:
        function = getattr(lib, name)
        function.argtypes, function.errcheck = types, check

    declare("gemmlet_open", c_char_p, POINTER(c_void_p))
    declare("gemmlet_alloc", c_void_p, c_size_t, POINTER(c_void_p))
    declare("gemmlet_upload", c_void_p, c_void_p, c_void_p, c_size_t)
    declare("gemmlet_download", c_void_p, c_void_p, c_void_p, c_size_t)
    declare("gemmlet_gemm_sized", c_void_p, c_int64, c_double, c_double, POINTER(Args), c_size_t)
    lib.gemmlet_last_error.restype = c_char_p
    lib.gemmlet_free.argtypes, lib.gemmlet_free.restype = [c_void_p, c_void_p], None
    lib.gemmlet_close.argtypes, lib.gemmlet_close.restype = [c_void_p], None
    return lib


def pattern(count: int, modulus: int) -> "Array[c_float]":
    """Small whole numbers, so that every sum is exact."""
    return (c_float * count)(*(i * i % modulus - modulus // 2 for i in range(count)))


def main() -> int:
    lib = load(sys.argv[1] if len(sys.argv) > 1 else "libgemmlet.so.0")
    m, n, k = 24, 40, 56
    x, w, bias, y = pattern(m * k, 13), pattern(n * k, 17), pattern(n, 29), (c_float * (m * n))()

    with ExitStack() as cleanup:
        gpu = c_void_p()
        lib.gemmlet_open(None, byref(gpu))
        cleanup.callback(lib.gemmlet_close, gpu)

        def upload(values: "Array[c_float]") -> c_void_p:
            memory = c_void_p()
            lib.gemmlet_alloc(gpu, sizeof(values), byref(memory))
            cleanup.callback(lib.gemmlet_free, gpu, memory)
            lib.gemmlet_upload(gpu, memory, values, sizeof(values))
            return memory

        args = Args(m=m, n=n, k=k, a=Matrix(upload(x), F32, ROW_MAJOR), b=Matrix(upload(w), F32, COL_MAJOR),
                    c=Matrix(upload(y), F32, ROW_MAJOR), bias_n=Vector(upload(bias), F32), activation=RELU)
        lib.gemmlet_gemm_sized(gpu, 1, 1.0, 0.0, byref(args), sizeof(args))  # one product, alpha and beta
        lib.gemmlet_download(gpu, y, args.c.data, sizeof(y))

    wrong = sum(y[row * n + col] != max(0, bias[col] + sum(x[row * k + i] * w[col * k + i] for i in range(k)))
                for row in range(m) for col in range(n))
    print(f"{wrong} wrong of {m * n}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
