"""Grouped products: their shapes, and their course through a frame."""
from __future__ import annotations

from typing import Any

from ._arrays import Array, Frame, usual_output
from ._product import Groups, Options, Shape, enqueue_groups

INDICES = ("offsets", "gather", "scatter")


def groups_of(shapes: dict[str, Shape]) -> Groups:
    """From the shapes of a, b and the offsets, and of any indices and `out`."""
    a, b = shapes["a"], shapes["b"]
    if len(a) != 2 or len(b) not in (2, 3):
        raise ValueError(f"a has the shape {a} and b {b}, but a must have 2 dimensions, and b 2 or 3")
    for name in INDICES:
        if name in shapes and len(shapes[name]) != 1:
            raise ValueError(f"{name} has the shape {shapes[name]}, but must have 1 dimension")
    axis, count = "m" if len(b) == 3 else "k", shapes["offsets"][0]
    if axis == "m" and b[0] != count:
        raise ValueError(f"b has {b[0]} matrices, but offsets has {count} elements")
    if axis == "k" and "scatter" in shapes:
        raise ValueError("scatter needs groups of rows, whose b has 3 dimensions")
    sides, rows = {"m": a[0], "n": b[-1], "k": b[-2]}, {}
    if "gather" in shapes:
        rows = {"a": a[0]} if axis == "m" else {"b": b[0], "b2": b[0]}
        sides[axis] = shapes["gather"][0]
    if a[1] != sides["k"]:
        raise ValueError(f"a has {a[1]} columns, but b{'[gather]' * ('b' in rows)} has {sides['k']} rows")
    if "scatter" in shapes:
        if shapes["scatter"][0] != sides["m"]:
            raise ValueError(f"scatter has {shapes['scatter'][0]} elements, but the product has {sides['m']} rows")
        rows["out"] = rows["addend"] = (shapes.get("out") or (sides["m"],))[0]
    for name, length in rows.items():
        if length == 0 and sides[axis] != 0:
            raise ValueError(f"{name} has no rows for its index to name")
    shape = (rows.get("out", sides["m"]), sides["n"]) if axis == "m" else (count, sides["m"], sides["n"])
    return Groups(axis, count, sides, rows, shape)


def multiply_groups(frame: Frame, arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    out, computed, clears = arrays.get("out"), False, False
    frame.writes_in_part = True
    try:
        views = frame.place_all(arrays, options)
        for name in INDICES:
            if name in views and views[name].type != "int32":
                raise TypeError(f"{name} is of {arrays[name].dtype}, but must be of int32")
        groups = groups_of({name: view.shape for name, view in views.items()})
        if out is None:
            usual = usual_output(views["a"].type, "scale_m" in views or "scale_n" in views)
            clears = groups.axis == "m" and groups.number > 0 and "scatter" not in views
            frame.has_zeros = groups.axis == "m" and not clears
            make = frame.zeros if frame.has_zeros else frame.empty
            out = make(groups.shape, usual if out_dtype is None else out_dtype)
            views["out"] = frame.place("out", out)
        if views["out"].shape != groups.shape:
            raise ValueError(f"out has the shape {views['out'].shape}, but the product has {groups.shape}")
        frame.call = enqueue_groups(frame.device, frame.stream, views, groups, options, clears, frame.scratch)
        computed = True
    finally:
        frame.finish(computed)
    return out
