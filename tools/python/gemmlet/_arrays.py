"""What a product needs of an array library, and how arrays in host memory get to the device and back."""
from __future__ import annotations

import abc
import math
import sys
from ctypes import byref, c_void_p
from typing import Any

from ._library import check, library, open_device
from ._product import (AXES, OUTPUTS, TYPES, Call, Options, Shape, View, check_outputs, enqueue, is_regular,
                       shape_of_b, shape_of_product)

Array = Any


class Frame(abc.ABC):
    """One call's view of the library and the device that hold its arrays."""

    device: c_void_p
    stream = 0
    leader = "a"  # the array whose library and device the others must have
    writes_in_part = False  # the product may leave some of an output as it was
    has_zeros = False  # so a new result had to be cleared first
    call: Call | None = None  # that made the product, if one did

    @abc.abstractmethod
    def describe(self, name: str, array: Array) -> View:
        """Raises TypeError for an array of another library or device."""

    @abc.abstractmethod
    def empty(self, shape: Shape, dtype: Any) -> Array:
        """`dtype` is the library's own, or a name from TYPES."""

    def zeros(self, shape: Shape, dtype: Any) -> Array:
        array = self.empty(shape, dtype)
        array[...] = 0
        return array

    def dense(self, name: str, array: Array) -> Array:
        """A contiguous copy, which lives as long as the frame; or the array, if it is contiguous."""
        raise ValueError(f"{name} has no contiguous axis that gemmlet can follow; pass a copy")

    def place(self, name: str, array: Array) -> View:
        """Where the device finds the array, with strides that it can follow."""
        view = self.describe(name, array)
        if name in AXES and is_regular(view.shape, view.strides, len(AXES[name])):
            return view
        if name in OUTPUTS:
            raise ValueError(f"{name} has the strides {view.strides}, but its rows or columns must be contiguous")
        return view if name not in AXES and is_dense(view) else self.describe(name, self.dense(name, array))

    def place_all(self, arrays: dict[str, Array], options: Options) -> dict[str, View]:
        """Packed weights are seen as the matrices that they stand for."""
        views = {name: self.place(name, array) for name, array in arrays.items()}
        if options.packing:
            for name in views.keys() & {"b", "b2"}:
                data, kind, shape, strides, _ = views[name]
                views[name] = View(data, kind, shape_of_b(shape, options), (*strides[:-1], 0, 0), options.packing[2])
        return views

    def scratch(self, size: int) -> int:
        return 0

    def finish(self, computed: bool) -> None:
        """Ends the call, also after a failure."""


def is_tensor(array: Array) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def read_number(name: str, value: Any, kind: Any) -> Any:
    """`kind` is int or float. A tensor is refused, since its gradient would be lost."""
    if not isinstance(value, (int, kind)):
        if is_tensor(value) or not hasattr(value, "__index__" if kind is int else "__float__"):
            raise ValueError(f"{name} is a {type(value).__name__}, but must be a plain {kind.__name__}")
    return kind(value)


def shape_of(name: str, array: Array, least: int = 0) -> Shape:
    if not is_tensor(array) and not hasattr(array, "shape"):  # PyTorch 2.4 cannot compile a tensor's hasattr
        raise TypeError(f"{name} is a {type(array).__name__}, but must be an array")
    if len(array.shape) < least:
        raise ValueError(f"{name} has the shape {tuple(array.shape)}, but must have {least} or more dimensions")
    return tuple(array.shape)


def require_type(name: str, array: Array, types: tuple[str, ...]) -> str:
    kind = str(array.dtype).rpartition(".")[2]
    if kind not in types:
        raise TypeError(f"{name} is of {kind}, but must be of {' or '.join(types)}")
    return kind


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[i + 1:]) for i in range(len(shape)))


def is_dense(view: View) -> bool:
    return all(size == 1 or stride == dense
               for size, stride, dense in zip(view.shape, view.strides, dense_strides(view.shape)))


class HostFrame(Frame):
    """Copies each array to the default device, and the outputs back."""

    def __init__(self) -> None:
        self.device = open_device(None)
        self.copies: list[tuple[str, Array, Array, c_void_p, int]] = []

    def place(self, name: str, array: Array) -> View:
        self.describe(name, array)
        dense = self.dense(name, array)
        view, memory = self.describe(name, dense), c_void_p()
        size = math.prod(view.shape) * bytes_of(view.type)
        check(library.gemmlet_alloc(self.device, max(size, 1), byref(memory)))
        self.copies.append((name, array, dense, memory, size))
        if size and (name not in OUTPUTS or self.writes_in_part):
            check(library.gemmlet_upload(self.device, memory, view.data, size))
        return View(memory.value or 0, view.type, view.shape, dense_strides(view.shape))

    def place_all(self, arrays: dict[str, Array], options: Options) -> dict[str, View]:
        check_outputs({name: self.describe(name, arrays[name]) for name in OUTPUTS if name in arrays})
        return super().place_all(arrays, options)

    def finish(self, computed: bool) -> None:
        try:
            for name, array, dense, memory, size in self.copies:
                if computed and size and name in OUTPUTS:
                    check(library.gemmlet_download(self.device, self.describe(name, dense).data, memory, size))
                    array[...] = dense
        finally:
            for *_, memory, _ in self.copies:
                library.gemmlet_free(self.device, memory)


def bytes_of(type_name: str) -> int:
    """Also of a type that only an epilogue's data may have."""
    return TYPES[type_name][1] if type_name in TYPES else int(type_name.rpartition(" ")[2])


def named_type(name: str, type_name: str, size: int) -> str:
    if type_name not in TYPES and name in AXES:
        raise TypeError(f"{name} is of {type_name}, but gemmlet takes {', '.join(TYPES)}")
    return type_name if type_name in TYPES else f"bytes: {size}"


def usual_output(input_type: str, is_scaled: bool) -> str:
    if input_type == "int8":
        return "float32" if is_scaled else "int32"
    return "bfloat16" if input_type.startswith("float8") else input_type


def multiply(frame: Frame, arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    out, computed = arrays.get("out"), False
    try:
        views = frame.place_all(arrays, options)
        shape = shape_of_product(views["a"].shape, views["b"].shape)
        if out is None:
            usual = usual_output(views["a"].type, "scale_m" in views or "scale_n" in views)
            out = frame.empty(shape, usual if out_dtype is None else out_dtype)
            views["out"] = frame.place("out", out)
        if views["out"].shape != shape:
            raise ValueError(f"out has the shape {views['out'].shape}, but the product has {shape}")
        data = views.pop("epilogue_data").data if "epilogue_data" in views else 0
        frame.call = enqueue(frame.device, frame.stream, views, options, data, frame.scratch)
        computed = True
    finally:
        frame.finish(computed)
    return out
