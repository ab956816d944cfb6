"""From strided arrays in device memory to gemmlet_args: shapes, layouts and batches."""
from __future__ import annotations

import functools
import itertools
import struct
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p, cast
from typing import Any, Callable, NamedTuple, Sequence, Tuple

from ._library import check, library

Shape = Tuple[int, ...]

# Each type's name in the array libraries, its gemmlet_type and its bytes.
TYPES = {"float16": (1, 2), "bfloat16": (2, 2), "float32": (3, 4), "float64": (4, 8), "int8": (5, 1), "int32": (6, 4),
         "float8_e4m3fn": (7, 1), "float8_e5m2": (8, 1)}
ACTIVATIONS = {None: 0, "relu": 1, "gelu_tanh": 2, "gelu_erf": 3, "silu": 4, "clamped_swiglu": 5}
PRECISIONS = {"full": 0, "tf32": 1, "split": 2}
GROUP_AXES = {"m": 1, "k": 2}
ROW_MAJOR, COL_MAJOR, PACKED, SCALE_BLOCK = 101, 102, 201, 128
BATCH_INVARIANT, CLEAR_UNUSED_ROWS = 2, 128

# The axes that follow each array's batch dimensions, in the order of gemmlet_args. K and N count blocks.
AXES = {"a": "mk", "b": "kn", "out": "mn", "scale_m": "m", "scale_n": "n", "bias_m": "m", "bias": "n", "addend": "mn",
        "save_z": "mn", "derivative_at": "mn", "b2": "kn", "scale_n2": "n", "bias2": "n", "scale_a": "mK",
        "scale_b": "KN"}
OUTPUTS = ("out", "save_z")
MATRIX, _VECTOR = "Piiqq", "Piiq"
_ARGS = struct.Struct("qqq" + 3 * MATRIX + "PPNPiI" + 4 * _VECTOR + 4 * MATRIX + 2 * _VECTOR + "PPPPPiIq"
                      + "ddPPqPqif" + 3 * MATRIX + "q")
_SLOTS = dict(zip(AXES, (3, 8, 13, 24, 28, 32, 36, 40, 45, 50, 55, 60, 64, 85, 90)))  # each array's first field
_STREAM, _EPILOGUE, _GROUPS, _GATE_LIMIT, _BLOCK_N, _FIELDS = 18, 70, 78, 84, 100, 101
_POINTERS = {**_SLOTS, "offsets": _GROUPS, "gather": _GROUPS + 1, "scatter": _GROUPS + 3, "stream": _STREAM,
             "workspace": _STREAM + 1}
WORDS = {name: struct.calcsize(_ARGS.format[:field + 1]) // 8 - 1 for name, field in _POINTERS.items()}
_Words = c_uint64 * (_ARGS.size // 8)


class Options(NamedTuple):
    alpha: float
    beta: float
    activation: str | None
    precision: str
    batch_invariant: bool
    epilogue: str | None
    sm_limit: int
    gate_limit: float
    packing: Sequence[int] | None  # k, n and the tag, if b and b2 are the bytes of packed weights


class View(NamedTuple):
    data: int
    type: str
    shape: Shape
    strides: Shape  # in elements
    tag: int | None = None  # of packed weights: the ld that gemmlet_pack gave


class Groups(NamedTuple):
    axis: str
    number: int
    sides: dict[str, int]
    rows: dict[str, int]  # of the matrices that have an index
    shape: Shape  # of the result


class Call(NamedTuple):
    """One that has been made. It serves any arrays of the same forms, once their addresses are put in."""
    device: c_void_p
    products: int
    args: bytes
    scratch: int

    def repeat(self, options: Options, places: Sequence[int], addresses: Sequence[int]) -> None:
        """`places` are from WORDS."""
        words = _Words.from_buffer_copy(self.args)
        for place, address in zip(places, addresses):
            words[place] = address
        check(library.gemmlet_gemm_sized(self.device, self.products, options.alpha, options.beta, words, _ARGS.size))


# ---- Shapes ----

def divide_up(length: int, block: int) -> int:
    return (length + block - 1) // block


def shape_of_b(shape: Shape, options: Options) -> Shape:
    """From that of its array, whose last dimension has each packed matrix's bytes."""
    return (*shape[:-1], *options.packing[:2]) if options.packing else tuple(shape)


def shape_of_product(a: Shape, b: Shape) -> Shape:
    """As for `@`: a vector stands for one row of a or one column of b, which the product then lacks."""
    if not a or not b or a[-1] != b[-min(2, len(b))]:
        raise ValueError(f"a has the shape {tuple(a)} and b {tuple(b)}, which cannot be multiplied")
    batch = list(a[:-2] if len(a) > len(b) else b[:-2])
    for i in range(3, min(len(a), len(b)) + 1):
        if a[-i] != b[-i] and a[-i] != 1 and b[-i] != 1:
            raise ValueError(f"a has the shape {tuple(a)} and b {tuple(b)}, whose batches do not broadcast")
        batch[2 - i] = a[-i] if b[-i] == 1 else b[-i]
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _layout(rows: int, cols: int, row_step: int, col_step: int) -> tuple[int, int] | None:
    """With its ld; None if neither axis is contiguous, or the lines overlap."""
    if (col_step == 1 or cols <= 1) and (row_step >= cols or rows <= 1) or rows * cols == 0:
        return ROW_MAJOR, row_step if rows > 1 and cols else 0
    if (row_step == 1 or rows <= 1) and (col_step >= rows or cols <= 1):
        return COL_MAJOR, col_step if cols > 1 else 0
    return None


@functools.lru_cache(maxsize=1024)
def is_regular(shape: Shape, strides: Shape, axes: int) -> bool:
    """Whether the library can reach the matrices or vectors of such an array where they are."""
    if axes == 1:
        return not shape or shape[-1] <= 1 or strides[-1] in (0, 1)
    return _layout(*(1, 1, *shape)[-2:], *(0, 0, *strides)[-2:]) is not None


def _strides_of(name: str, view: View, batch: Shape, sides: dict[str, int], lacking: str) -> list[int]:
    """One for each dimension of the batch, and each of the array's axes. They are 0 where it is broadcast."""
    axes = AXES[name]
    shape, strides = list(view.shape), list(view.strides)
    if len(axes) == 2 and lacking:
        for from_end, axis in enumerate(reversed(axes)):
            if axis in lacking:
                shape.insert(len(shape) - from_end, 1)
                strides.insert(len(strides) - from_end, 0)
    whole = [*batch, *[sides[axis] for axis in axes]]
    if shape == whole:
        return strides
    missing = len(whole) - len(shape)
    shape, strides = [1] * missing + shape, [0] * missing + strides
    free = 0 if name in OUTPUTS else len(batch) + (len(axes) == 1)
    if missing < 0 or any(size != whole[i] and (size != 1 or i >= free) for i, size in enumerate(shape)):
        raise ValueError(f"{name} has the shape {view.shape}, which does not fit {tuple(whole)}")
    return [stride if size == wanted else 0 for size, wanted, stride in zip(shape, whole, strides)]


# ---- Batches ----

class _Dimension(NamedTuple):
    size: int
    strides: dict[str, int]


def _merged(batch: Shape, strides: dict[str, list[int]]) -> list[_Dimension]:
    """The fewest dimensions that run through the batch, outermost first."""
    dimensions: list[_Dimension] = []
    for i, size in enumerate(batch):
        own = {name: each[i] for name, each in strides.items()}
        if size > 1 and dimensions and all(dimensions[-1].strides[name] == size * own[name] for name in own):
            dimensions[-1] = _Dimension(dimensions[-1].size * size, own)
        elif size > 1:
            dimensions.append(_Dimension(size, own))
    return dimensions


def _take_as_rows(last: _Dimension, sides: dict[str, int], strides: dict[str, list[int]]) -> bool:
    """Makes one tall product of a batch that shares b, as a layer's does, if its matrices follow each other."""
    m, steps = sides["m"], {}
    for name, stride in last.strides.items():
        axes = AXES[name]
        if axes[0] == "m":
            steps[name] = step = stride if m == 1 else strides[name][-len(axes)]
            shape = (m * last.size, *[sides[axis] for axis in axes[1:]])
            if stride != m * step or not is_regular(shape, (step, strides[name][-1])[:len(axes)], len(axes)):
                return False
        elif stride:
            return False
    for name, step in steps.items():
        strides[name][-len(AXES[name])] = step
    sides["m"] *= last.size
    return True


def _is_one_call(last: _Dimension) -> bool:
    return min(last.strides.values()) >= 0 and any(last.strides.get(name) for name in ("a", "b", "b2"))


def _span(view: View) -> range:
    """From its lowest address to past its highest."""
    size = TYPES[view.type][1]
    reaches = [(length - 1) * stride * size for length, stride in zip(view.shape, view.strides)]
    ends = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + size
    return range(0) if 0 in view.shape else range(view.data + ends[0], view.data + ends[1])


def _spans_meet(one: View, other: View) -> bool:
    spans = _span(one), _span(other)
    return max(span.start for span in spans) < min(span.stop for span in spans)


def _is_nested(view: View) -> bool:
    """Each axis steps over all the shorter ones, as in any slice of a contiguous array. No elements then coincide."""
    reach = 1
    for stride, size in sorted((abs(stride), size) for stride, size in zip(view.strides, view.shape) if size > 1):
        if stride < reach:
            return 0 in view.shape
        reach += (size - 1) * stride
    return True


def check_outputs(views: dict[str, View]) -> None:
    """For outputs of which the library sees only copies. Two of one form are taken as one with a further axis."""
    for name, view in views.items():
        if not _is_nested(view):
            raise ValueError(f"{name} has the strides {view.strides}, with which its elements may overlap")
    if len(views) == 2 and _spans_meet(*views.values()):
        out, z = views.values()
        apart = abs(z.data - out.data) // TYPES[out.type][1]
        if out[1:] != z[1:] or not _is_nested(View(0, out.type, (2, *out.shape), (apart, *out.strides))):
            raise ValueError("out overlaps or interleaves with save_z")


def _check_apart(views: dict[str, View], outer: list[_Dimension]) -> None:
    """The library sees overlaps only within a call, and one call could write what the next reads."""
    in_place = ("out", "addend"), ("save_z", "addend"), ("out", "derivative_at")
    for output, name in itertools.product([output for output in OUTPUTS if output in views], views):
        if name == output:
            overlaps = any(dimension.strides[name] == 0 for dimension in outer)
        else:
            overlaps = not ((output, name) in in_place and views[output] == views[name])
        if overlaps and _spans_meet(views[output], views[name]):
            raise ValueError(f"{output} overlaps or interleaves with {name}, in a batch that takes several calls")


# ---- The calls ----

def number_of(name: str, value: str | None, numbers: dict[str | None, int] | dict[str, int]) -> int:
    if value not in numbers:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(map(repr, numbers))}")
    return numbers[value]  # type: ignore[index]


def matrix_of(view: View) -> bytes:
    """The gemmlet_input or gemmlet_output of one matrix."""
    return struct.pack(MATRIX, *_fields_of("a", view, dict(zip("mk", view.shape)), list(view.strides)), 0)


def _fields_of(name: str, view: View, sides: dict[str, int], strides: list[int]) -> list[int]:
    """Of a gemmlet_input or a gemmlet_vector, but for the batch's stride."""
    axes = AXES[name]
    if len(axes) == 1:
        return [view.data, TYPES[view.type][0], strides[-1] == 0]
    layout = _layout(sides[axes[0]], sides[axes[1]], *strides[-2:]) if view.tag is None else (PACKED, view.tag)
    assert layout is not None, "a frame gives only regular views"
    return [view.data, TYPES[view.type][0], *layout]


@functools.lru_cache(maxsize=1024)
def _arrange(forms: tuple[tuple[str, tuple[str, Shape, Shape, int | None]], ...],
             has_epilogue: bool) -> tuple[tuple[int, ...], int, list[_Dimension]]:
    """From each array's view less its address: the fields that those decide, each call's batch count, and the
    dimensions that take a call for each index."""
    views = {name: View(0, *form) for name, form in forms}
    a, b, out = views["a"].shape, views["b"].shape, views["out"].shape
    lacking = "m" * (len(a) == 1) + "n" * (len(b) == 1)
    sides = {"m": 1 if len(a) == 1 else a[-2], "n": 1 if len(b) == 1 else b[-1], "k": a[-1]}
    block_n = 1 if "scale_b" in views and views["scale_b"].shape[-1:] == (sides["n"],) else 0
    sides.update(K=divide_up(sides["k"], SCALE_BLOCK), N=divide_up(sides["n"], block_n or SCALE_BLOCK))
    batch = out[:len(out) + len(lacking) - 2]
    strides = {name: _strides_of(name, view, batch, sides, lacking) for name, view in views.items()}
    sides["m"] *= 0 not in batch  # an empty array's strides mean nothing
    outer = [] if 0 in batch else _merged(batch, strides)
    if outer and not has_epilogue and _take_as_rows(outer[-1], sides, strides):
        outer.pop()
    inner = outer.pop() if outer and _is_one_call(outer[-1]) else _Dimension(1, {})
    if outer and has_epilogue:
        raise ValueError("an epilogue of your own is told one batch index, so the batch must have one stride")

    fields = [sides["m"], sides["n"], sides["k"]] + [0] * (_FIELDS - 3)
    fields[_BLOCK_N] = block_n
    for name, view in views.items():
        own = _fields_of(name, view, sides, strides[name]) + [inner.strides.get(name, 0)]
        fields[_SLOTS[name]:_SLOTS[name] + len(own)] = own
    return tuple(fields), inner.size, outer


def _set_options(fields: list[Any], stream: int, options: Options, text: bytes | None, epilogue_data: int) -> None:
    """The caller keeps `text` alive."""
    fields[_STREAM:_STREAM + 6] = (stream, 0, 0, 0, number_of("precision", options.precision, PRECISIONS),
                                   BATCH_INVARIANT * bool(options.batch_invariant))
    fields[_EPILOGUE:_EPILOGUE + 6] = (0 if text is None else cast(c_char_p(text), c_void_p).value or 0, 0,
                                       epilogue_data, number_of("activation", options.activation, ACTIVATIONS), 0,
                                       options.sm_limit)
    fields[_GATE_LIMIT] = options.gate_limit


def _call(device: c_void_p, count: int, fields: list[int], options: Options, scratch: Callable[[int], int]) -> Call:
    wanted, args = c_size_t(), _ARGS.pack(*fields)
    check(library.gemmlet_prepare_sized(device, count, args, _ARGS.size, byref(wanted)))
    if wanted.value > fields[_STREAM + 2]:
        workspace = scratch(wanted.value)
        fields[_STREAM + 1:_STREAM + 3] = workspace, wanted.value if workspace else 0
        args = _ARGS.pack(*fields)
    check(library.gemmlet_gemm_sized(device, count, options.alpha, options.beta, args, _ARGS.size))
    return Call(device, count, args, fields[_STREAM + 2])


def enqueue(device: c_void_p, stream: int, views: dict[str, View], options: Options, epilogue_data: int,
            scratch: Callable[[int], int]) -> Call | None:
    """`scratch` gives a workspace of so many bytes, or 0 to leave that to the library. Gives the call, if there was
    only one."""
    text = options.epilogue.encode() if options.epilogue is not None else None
    arranged, count, outer = _arrange(tuple([(name, view[1:]) for name, view in views.items()]), text is not None)
    if outer:
        _check_apart(views, outer)
    fields = list(arranged)
    _set_options(fields, stream, options, text, epilogue_data)
    for index in itertools.product(*[range(dimension.size) for dimension in outer]):
        for name, view in views.items():
            offset = sum(i * dimension.strides[name] for i, dimension in zip(index, outer)) if outer else 0
            fields[_SLOTS[name]] = view.data + offset * TYPES[view.type][1]
        call = _call(device, count, fields, options, scratch)
    return None if outer else call


def enqueue_groups(device: c_void_p, stream: int, views: dict[str, View], groups: Groups, options: Options,
                   clears: bool, scratch: Callable[[int], int]) -> Call:
    """The views also have the offsets, and any indices and epilogue_data. It `clears` the rows after the groups."""
    sides, text = groups.sides, options.epilogue.encode() if options.epilogue is not None else None
    fields = [sides["m"], sides["n"], sides["k"]] + [0] * (_FIELDS - 3)
    for name in AXES.keys() & views.keys():
        is_shared = len(AXES[name]) == 2 and groups.axis in AXES[name]
        own = {**sides, groups.axis: groups.rows.get(name, sides[groups.axis])}
        strides = _strides_of(name, views[name], () if is_shared else (groups.number,), own, "")
        values = _fields_of(name, views[name], own, strides) + [0 if is_shared else strides[0]]
        fields[_SLOTS[name]:_SLOTS[name] + len(values)] = values
    _set_options(fields, stream, options, text, views["epilogue_data"].data if "epilogue_data" in views else 0)
    fields[_STREAM + 5] |= CLEAR_UNUSED_ROWS * clears
    fields[_GROUPS] = views["offsets"].data
    for at, index, name in (_GROUPS + 1, "gather", "a" if groups.axis == "m" else "b"), (_GROUPS + 3, "scatter", "out"):
        if index in views and sides[groups.axis]:
            fields[at:at + 2] = views[index].data, groups.rows[name]
    fields[_GROUPS + 5] = GROUP_AXES[groups.axis]
    return _call(device, groups.number, fields, options, scratch)
