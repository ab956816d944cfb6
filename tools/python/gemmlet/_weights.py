"""Quantised weights: the arrays that each format of checkpoint has, and their packing."""
from __future__ import annotations

import math
import struct
from ctypes import byref, c_size_t, create_string_buffer
from typing import Any, NamedTuple, NoReturn

from ._arrays import Array, Frame, is_dense, is_tensor, read_number, require_type, shape_of
from ._dlpack import frame_of
from ._library import check, library
from ._product import MATRIX, TYPES, Shape, divide_up, number_of

_GPTQ, _GPTQ_V2, _AWQ, _COMPRESSED_TENSORS, _MXFP4, _NVFP4 = 1, 2, 3, 4, 8, 9
_GGUF = {"Q4_0": 5, "Q8_0": 6, "MXFP4": 7}
_GGUF_BYTES = {"Q4_0": 18, "Q8_0": 34, "MXFP4": 17}  # of a block of 32
_ROWS = {"all": 0, "even": 1, "odd": 2}
_WORDS, _HALVES, _PAIRS = ("int32", "uint32"), ("float16", "bfloat16"), ("uint8", "float4_e2m1fn_x2")
_CHECKPOINT = struct.Struct("qqPPPPqqiiii")


class _Stored(NamedTuple):
    """One of a checkpoint's arrays, with what its format requires."""
    name: str
    array: Array
    types: tuple[str, ...]
    shape: Shape


class _Layer(NamedTuple):
    format: int
    batch: Shape
    n: int
    k: int
    bits: int = 0
    group_size: int = 0
    groups: int = 0


class Weights:
    """A `b` or `b2` for matmul and grouped_matmul, of the shape (k, n), which owns its packed memory.

    Each `from_` method takes a checkpoint's own contiguous arrays. Leading dimensions, such as one for experts,
    are the batch. `rows` of "even" or "odd" takes half of the n outputs.
    """

    def __init__(self, packed: Array, packing: tuple[int, int, int]) -> None:
        """Not for users: call a `from_` method."""
        self._packed, self._packing = packed, packing

    @property
    def shape(self) -> Shape:
        return (*self._packed.shape[:-1], *self._packing[:2])

    def __reduce__(self) -> NoReturn:
        raise TypeError("Weights are packed for one device and version, and cannot be pickled or copied; "
                        "store the checkpoint's arrays instead")

    @staticmethod
    def from_gptq(qweight: Array, qzeros: Array, scales: Array, *, group_size: int, bits: int = 4,
                  g_idx: Array = None, v2: bool = False, k: int | None = None, rows: str = "all") -> Weights:
        """`v2` is for a checkpoint_format of gptq_v2. `k` is needed only if it ends inside a word, with no g_idx."""
        *batch, words, n = shape_of("qweight", qweight, 2)
        each, k, groups = _measure(bits, words, k, group_size, g_idx, shape_of("scales", scales, 2)[-2])
        return _pack(_Layer(_GPTQ_V2 if v2 else _GPTQ, tuple(batch), n, k, bits, group_size, groups), rows,
                     codes=_Stored("qweight", qweight, _WORDS, (divide_up(k, each), n)),
                     scales=_Stored("scales", scales, _HALVES, (groups, n)),
                     zeros=_Stored("qzeros", qzeros, _WORDS, (groups, divide_up(n, each))),
                     g_idx=None if g_idx is None else _Stored("g_idx", g_idx, ("int32",), (k,)))

    @staticmethod
    def from_awq(qweight: Array, qzeros: Array, scales: Array, *, group_size: int, rows: str = "all") -> Weights:
        """Of AWQ's GEMM version."""
        (*batch, k, _), n = shape_of("qweight", qweight, 2), shape_of("scales", scales, 2)[-1]
        groups = _count_groups(k, group_size)
        return _pack(_Layer(_AWQ, tuple(batch), n, k, 4, group_size, groups), rows,
                     codes=_Stored("qweight", qweight, _WORDS, (k, divide_up(n, 8))),
                     scales=_Stored("scales", scales, _HALVES, (groups, n)),
                     zeros=_Stored("qzeros", qzeros, _WORDS, (groups, divide_up(n, 8))))

    @staticmethod
    def from_compressed_tensors(weight_packed: Array, weight_scale: Array, weight_zero_point: Array = None, *,
                                group_size: int, bits: int = 4, g_idx: Array = None, k: int | None = None,
                                rows: str = "all") -> Weights:
        """Of the format pack-quantized. `k` is weight_shape[1], and is needed as for GPTQ."""
        *batch, n, words = shape_of("weight_packed", weight_packed, 2)
        each, k, groups = _measure(bits, words, k, group_size, g_idx, shape_of("weight_scale", weight_scale, 2)[-1])
        zeros = _Stored("weight_zero_point", weight_zero_point, _WORDS, (divide_up(n, each), groups))
        return _pack(_Layer(_COMPRESSED_TENSORS, tuple(batch), n, k, bits, group_size, groups), rows,
                     codes=_Stored("weight_packed", weight_packed, _WORDS, (n, divide_up(k, each))),
                     scales=_Stored("weight_scale", weight_scale, _HALVES, (n, groups)),
                     zeros=None if weight_zero_point is None else zeros,
                     g_idx=None if g_idx is None else _Stored("g_idx", g_idx, ("int32",), (k,)))

    @staticmethod
    def from_gguf(data: Array, kind: Any, *, rows: str = "all") -> Weights:
        """`data` has a row of bytes for each output. `kind` is "Q4_0", "Q8_0" or "MXFP4", or gguf's constant."""
        (*batch, n, length), kind = shape_of("data", data, 2), getattr(kind, "name", kind)
        form, blocks = number_of("kind", kind, _GGUF), divide_up(length, _GGUF_BYTES[kind])
        return _pack(_Layer(form, tuple(batch), n, 32 * blocks), rows,
                     codes=_Stored("data", data, ("uint8",), (n, blocks * _GGUF_BYTES[kind])))

    @staticmethod
    def from_mxfp4(blocks: Array, scales: Array, *, rows: str = "all") -> Weights:
        """`scales` is (n, k / 32), and `blocks` is (n, k / 32, 16), as gpt-oss has it, or (n, k / 2)."""
        *batch, n, groups = shape_of("scales", scales, 2)
        is_flat = len(shape_of("blocks", blocks)) == len(scales.shape)
        return _pack(_Layer(_MXFP4, tuple(batch), n, 32 * groups), rows,
                     codes=_Stored("blocks", blocks, _PAIRS, (n, 16 * groups) if is_flat else (n, groups, 16)),
                     scales=_Stored("scales", scales, ("uint8", "float8_e8m0fnu"), (n, groups)))

    @staticmethod
    def from_nvfp4(weight: Array, weight_scale: Array, *, rows: str = "all") -> Weights:
        """`weight` is (n, k / 2) and `weight_scale` (n, k / 16). Pass the tensor's scale to the product, as scale_n."""
        *batch, n, groups = shape_of("weight_scale", weight_scale, 2)
        return _pack(_Layer(_NVFP4, tuple(batch), n, 16 * groups), rows,
                     codes=_Stored("weight", weight, _PAIRS, (n, 8 * groups)),
                     scales=_Stored("weight_scale", weight_scale, ("float8_e4m3fn", "uint8"), (n, groups)))


def take_weights(arrays: dict[str, Array]) -> tuple[int, int, int] | None:
    """Puts their bytes in the place of any Weights, and gives their packing."""
    b, b2 = arrays["b"], arrays.get("b2")
    if b2 is not None and isinstance(b, Weights) != isinstance(b2, Weights):
        raise TypeError("b and b2 must both be Weights, or neither")
    if not isinstance(b, Weights):
        return None
    if b2 is not None:
        if b2._packing != b._packing:
            raise ValueError("b2 must have b's k and n, and be packed from the same format, group size and g_idx")
        arrays["b2"] = b2._packed
    arrays["b"] = b._packed
    return b._packing


# ---- Packing ----

def _count_groups(k: int, group_size: int) -> int:
    if read_number("group_size", group_size, int) < 1 and group_size != -1:
        raise ValueError(f"group_size is {group_size}, but must be positive, or -1 for all of k")
    return 1 if group_size == -1 else divide_up(k, group_size)


def _measure(bits: int, words: int, k: int | None, group_size: int, g_idx: Array, stored: int) -> tuple[int, int, int]:
    """Gives the codes in a word, k and the groups. A g_idx may use as many groups as are stored."""
    if read_number("bits", bits, int) not in (4, 8):
        raise ValueError(f"bits is {bits}, but must be 4 or 8")
    if k is None:
        k = words * 32 // bits if g_idx is None else shape_of("g_idx", g_idx, 1)[-1]
    groups = _count_groups(read_number("k", k, int), group_size)
    return 32 // bits, k, groups if g_idx is None else max(stored, 1)


def _open_frame(arrays: dict[str, Array]) -> Frame:
    name, first = next(iter(arrays.items()))
    if is_tensor(first):
        from . import _torch, _torch_frames
        if _torch.is_recorded(arrays):
            raise ValueError("autograd cannot follow arrays into Weights; detach them, or use torch.no_grad()")
        frame: Frame = _torch_frames.frame_of(first, name)
    else:
        frame = frame_of(first, name)
    frame.leader = name
    return frame


def _place(frame: Frame, stored: _Stored, batch: Shape) -> int:
    """The library is given only an address, so all else is checked here."""
    name, array, types, shape = stored
    view = frame.describe(name, array)
    require_type(name, array, types)
    if view.shape != batch + shape:
        raise ValueError(f"{name} has the shape {view.shape}, but the other arguments call for {batch + shape}")
    if 0 not in view.shape and not is_dense(view):
        raise ValueError(f"{name} has the strides {view.strides}, but must be contiguous and row-major")
    return frame.place(name, array).data


def _pack(layer: _Layer, rows: str, codes: _Stored, scales: _Stored | None = None, zeros: _Stored | None = None,
          g_idx: _Stored | None = None) -> Weights:
    given, count, computed = (codes, scales, zeros, g_idx), math.prod(layer.batch), False
    frame = _open_frame({each.name: each.array for each in given if each})
    try:
        addresses = [_place(frame, each, layer.batch) if each else 0 for each in given]
        scale_type = TYPES[require_type(scales.name, scales.array, _HALVES)][0] if scales and layer.bits else 0
        checkpoint = _CHECKPOINT.pack(layer.n, layer.k, *addresses, layer.group_size, layer.groups, layer.format,
                                      layer.bits, scale_type, number_of("rows", rows, _ROWS))
        size, described = c_size_t(), create_string_buffer(struct.calcsize(MATRIX))

        def pack_into(memory: int) -> None:
            check(library.gemmlet_pack_sized(frame.device, count, checkpoint, _CHECKPOINT.size, memory, byref(size),
                                             described, frame.stream))

        pack_into(0)  # which only gives the size
        packed = frame.empty((*layer.batch, size.value // max(count, 1)), "int8")
        pack_into(frame.place("out", packed).data)
        computed = True
    finally:
        frame.finish(computed)
    return Weights(packed, (layer.k, layer.n if rows == "all" else layer.n // 2, struct.unpack(MATRIX, described)[3]))
