"""Where the library finds PyTorch's tensors, and the calls that are kept to be made again."""
from __future__ import annotations

from typing import Any, Callable, NamedTuple

import torch

from ._arrays import Array, Frame, HostFrame, named_type
from ._library import open_device
from ._product import WORDS, Call, Options, Shape, View

MOST_REMEMBERED = 4096


class _TensorFrame(Frame):
    def __init__(self, where: Any) -> None:
        self.where = where
        self.kept: list[Array] = []
        self.has_copies = False

    def describe(self, name: str, array: Array) -> View:
        if not isinstance(array, torch.Tensor) or array.device != self.where:
            raise TypeError(f"{name} is not a tensor on {self.where}, as {self.leader} is")
        if array.numel() and array.data_ptr() == array.storage_offset() * array.element_size():
            raise ValueError(f"{name} has no memory: it was freed, or a transform of torch.func's stands in for it")
        if array.is_neg():
            raise ValueError(f"{name} is negated lazily; call resolve_neg() first")
        return View(array.data_ptr(), named_type(name, str(array.dtype)[6:], array.element_size()),
                    tuple(array.shape), array.stride())

    def empty(self, shape: Shape, dtype: Any) -> Array:
        return torch.empty(shape, dtype=getattr(torch, dtype) if isinstance(dtype, str) else dtype, device=self.where)

    def zeros(self, shape: Shape, dtype: Any) -> Array:
        return self.empty(shape, dtype).zero_()

    def dense(self, name: str, array: Array) -> Array:
        self.has_copies = True
        self.kept.append(array.contiguous())
        return self.kept[-1]


class _GpuFrame(_TensorFrame):
    def __init__(self, where: Any) -> None:
        super().__init__(where)
        self.device = open_device(f"{'hip' if torch.version.hip else 'cuda'}:{where.index}")
        self.stream = torch.cuda.current_stream(where).cuda_stream

    def scratch(self, size: int) -> int:
        self.kept.append(self.empty((size,), torch.uint8))
        return int(self.kept[-1].data_ptr())


class _CpuFrame(_TensorFrame, HostFrame):
    def __init__(self, where: Any) -> None:
        _TensorFrame.__init__(self, where)
        HostFrame.__init__(self)


def frame_of(first: Array, name: str = "a") -> _TensorFrame:
    where = first.device
    if where.type not in ("cuda", "cpu"):
        raise TypeError(f"{name} is on {where}, but gemmlet takes tensors on a GPU or the CPU")
    return (_GpuFrame if where.type == "cuda" else _CpuFrame)(where)


class _Remembered(NamedTuple):
    call: Call
    places: list[int]  # of the arrays, any new result, the stream and any workspace
    gpu: int
    make: Callable[..., Array]
    result: Array  # a pattern, or None if it is given
    workspace: Array  # the same, if there is one


_remembered: dict[tuple[Any, ...], _Remembered] = {}


def _pattern(like: Array, shape: Shape, dtype: Any) -> Array:
    """PyTorch makes a tensor like this much sooner than one of a given shape and type. It holds no memory, since a
    graph's pool must be able to go, and its elements are never read."""
    pattern = like.new_empty((1,) * len(shape), dtype=dtype).expand(shape)
    pattern.untyped_storage().resize_(0)
    return pattern


def _remember(key: tuple[Any, ...], call: Call, arrays: dict[str, Array], out: Array, has_zeros: bool) -> None:
    if len(_remembered) >= MOST_REMEMBERED:
        _remembered.clear()
    is_new = "out" not in arrays
    names = [*arrays, *["out"] * is_new, "stream", *["workspace"] * bool(call.scratch)]
    _remembered[key] = _Remembered(call, [WORDS[name] for name in names], out.get_device(),
                                   torch.zeros_like if has_zeros else torch.empty_like,
                                   _pattern(out, out.shape, out.dtype) if is_new else None,
                                   _pattern(out, (call.scratch,), torch.uint8) if call.scratch else None)


def compute(course: Callable[..., Array], arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    """Takes a product through `multiply` or `multiply_groups`. That is most of a call's time, so tensors on a GPU
    whose forms have been seen only get their addresses put in."""
    a = arrays["a"]
    if not a.is_cuda or options.epilogue is not None or "epilogue_data" in arrays:
        return course(frame_of(a), arrays, options, out_dtype)
    addresses, forms = [], [options, out_dtype]
    for name, x in arrays.items():
        address = x.data_ptr()
        addresses.append(address)
        forms += name, x.shape, x.stride(), x.dtype, x.get_device(), x.is_neg(), address & 15
    key = tuple(forms)
    known = _remembered.get(key)
    if known is None:
        frame = frame_of(a)
        out = course(frame, arrays, options, out_dtype)
        if frame.call and not frame.has_copies and all(addresses):
            _remember(key, frame.call, arrays, out, frame.has_zeros)
        return out
    call, places, gpu, make, out, workspace = known
    if out is None:
        out = arrays["out"]
    else:
        out = make(out)
        addresses.append(out.data_ptr())
    addresses.append(torch._C._cuda_getCurrentRawStream(gpu))
    if workspace is not None:
        workspace = torch.empty_like(workspace)
        addresses.append(workspace.data_ptr())
    call.repeat(options, places, addresses)
    return out
