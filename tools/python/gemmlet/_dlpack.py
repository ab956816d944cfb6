"""The frames of NumPy's arrays, and of any library's on a GPU, which are read through DLPack."""
from __future__ import annotations

import importlib
import sys
from ctypes import (POINTER, PYFUNCTYPE, Structure, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p,
                    py_object, pythonapi)
from typing import Any

from ._arrays import Array, Frame, HostFrame, dense_strides, named_type
from ._library import check, library, open_device
from ._product import OUTPUTS, Shape, View

# DLPack's numbers: the back end of each kind of device, and the name of each kind of number with its bits.
_BACK_ENDS = {2: "cuda", 13: "cuda", 10: "hip"}
_TYPES = {(2, 16): "float16", (4, 16): "bfloat16", (2, 32): "float32", (2, 64): "float64", (0, 8): "int8",
          (0, 32): "int32", (10, 8): "float8_e4m3fn", (12, 8): "float8_e5m2"}


class _Tensor(Structure):
    _fields_ = [("data", c_void_p), ("device_type", c_int32), ("device_index", c_int32), ("rank", c_int32),
                ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16), ("shape", POINTER(c_int64)),
                ("strides", POINTER(c_int64)), ("offset", c_uint64)]


_tensor_in = PYFUNCTYPE(POINTER(_Tensor), py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


class NumpyFrame(HostFrame):
    def __init__(self) -> None:
        super().__init__()
        self.numpy = sys.modules["numpy"]

    def describe(self, name: str, array: Array) -> View:
        if not isinstance(array, (self.numpy.ndarray, self.numpy.generic)):
            raise TypeError(f"{name} is a {type(array).__name__}, but {self.leader} is a NumPy array")
        if name in OUTPUTS and not array.flags.writeable:
            raise ValueError(f"{name} is read-only")
        return View(array.__array_interface__["data"][0], named_type(name, array.dtype.name, array.itemsize),
                    array.shape, tuple(stride // array.itemsize for stride in array.strides))

    def empty(self, shape: Shape, dtype: Any) -> Array:
        if isinstance(dtype, str) and dtype.startswith("float8"):
            importlib.import_module("ml_dtypes")  # which gives NumPy these types
        return self.numpy.empty(shape, dtype)

    def dense(self, name: str, array: Array) -> Array:
        return self.numpy.asarray(array, array.dtype.newbyteorder("="), "C")


class DLPackFrame(Frame):
    """CuPy has a current stream. Any other library is asked to make its arrays ready on the default stream, and
    gets the result only when that is complete."""

    def __init__(self, first: Array) -> None:
        self.first, self.where = first, tuple(first.__dlpack_device__())
        back_end = _BACK_ENDS[self.where[0]]
        self.device = open_device(f"{back_end}:{self.where[1]}")
        self.cupy = sys.modules["cupy"] if type(first).__module__.partition(".")[0] == "cupy" else None
        if self.cupy:
            with first.device:
                self.stream = self.cupy.cuda.get_current_stream().ptr
        self.dlpack_stream = self.stream or int(back_end == "cuda")  # DLPack's 1 is CUDA's default stream
        self.capsules: list[object] = []

    def describe(self, name: str, array: Array) -> View:
        if not hasattr(array, "__dlpack_device__") or tuple(array.__dlpack_device__()) != self.where:
            raise TypeError(f"{name} is not an array on {self.leader}'s GPU")
        self.capsules.append(array.__dlpack__(stream=self.dlpack_stream))
        tensor = _tensor_in(self.capsules[-1], b"dltensor").contents
        shape = tuple(tensor.shape[:tensor.rank])
        strides = tuple(tensor.strides[:tensor.rank]) if tensor.strides else dense_strides(shape)
        kind = _TYPES.get((tensor.code, tensor.bits)) if tensor.lanes == 1 else None
        return View((tensor.data or 0) + tensor.offset, named_type(name, kind or str(array.dtype), tensor.bits // 8),
                    shape, strides)

    def empty(self, shape: Shape, dtype: Any) -> Array:
        return self.create("empty", shape, dtype)

    def zeros(self, shape: Shape, dtype: Any) -> Array:
        return self.create("zeros", shape, dtype)

    def create(self, function: str, shape: Shape, dtype: Any) -> Array:
        if self.cupy:
            with self.first.device:
                return getattr(self.cupy, function)(shape, dtype)
        namespace = self.first.__array_namespace__()
        dtype = getattr(namespace, dtype) if isinstance(dtype, str) else dtype
        return getattr(namespace, function)(shape, dtype=dtype, device=self.first.device)

    def finish(self, computed: bool) -> None:
        if not self.cupy:
            check(library.gemmlet_sync(self.device, None))


def frame_of(first: Array, name: str = "a") -> Frame:
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(first, numpy.ndarray):
        return NumpyFrame()
    if not hasattr(first, "__dlpack_device__") or first.__dlpack_device__()[0] not in _BACK_ENDS:
        raise TypeError(f"{name} is a {type(first).__name__}, but must be an array of NumPy's or PyTorch's, "
                        "or one on a GPU")
    return DLPackFrame(first)
