"""The custom operator through which autograd and torch.compile see a grouped product."""
from __future__ import annotations

from typing import Any

import torch

from ._arrays import Array
from ._grouped import INDICES, groups_of, multiply_groups
from ._product import Options, shape_of_b
from ._torch import (INPUTS, compute_now, gradient_of_addend, gradient_of_bias, gradient_of_z, is_eager, is_recorded,
                     keep, options_of, schema_of, usual_dtype, with_autograd)
from ._torch_frames import compute

_INPUTS = (*INPUTS, *INDICES)

# ---- The operator ----


def _arrays_of(arguments: tuple[Any, ...]) -> dict[str, Array]:
    return {name: array for name, array in zip(_INPUTS, arguments) if array is not None}


def _new_outputs(*arguments: Any) -> tuple[Array, Array]:
    """The product and z, which has no elements unless its type is given. Rows that no group has are 0."""
    a, b, *_, out_dtype, z_dtype = arguments
    shapes = {name: tuple(array.shape) for name, array in _arrays_of(arguments).items()}
    groups = groups_of({**shapes, "b": shape_of_b(b.shape, options_of(arguments))})
    new = a.new_zeros if groups.axis == "m" else a.new_empty
    return new(groups.shape, dtype=out_dtype), new(0 if z_dtype is None else groups.shape, dtype=z_dtype or out_dtype)


def _compute(*arguments: Any) -> tuple[Array, Array]:
    arrays, options = _arrays_of(arguments), options_of(arguments)
    if arguments[-1] is None:  # a call that is remembered makes its result much sooner
        out = compute(multiply_groups, arrays, options, arguments[-2])
        return out, out.new_empty(0)
    out, z = _new_outputs(*arguments)
    compute(multiply_groups, {**arrays, "out": out, "save_z": z}, options, None)
    return out, z


operator = torch.library.custom_op("gemmlet::grouped_matmul", _compute, mutates_args=(), schema=schema_of(_INPUTS))
operator.register_fake(_new_outputs)


# ---- Autograd ----

def _within(index: Array, rows: int) -> Array:
    """Sends what is outside a matrix to one more row after it."""
    return torch.where((index >= 0) & (index < rows), index, rows).long()


def _take_rows(matrix: Array, index: Array) -> Array:
    return torch.nn.functional.pad(matrix, (0, 0, 0, 1))[_within(index, matrix.shape[0])]


def _add_rows(values: Array, index: Array, rows: int) -> Array:
    """The transpose of _take_rows. Unlike index_add, index_put sums in a fixed order on a GPU."""
    if index is None:
        return values
    sums = values.new_zeros((rows + 1, values.shape[1]))
    return sums.index_put((_within(index, rows),), values, accumulate=True)[:rows]


def _in_groups(gradient: Array, offsets: Array) -> Array:
    """Makes the rows after the last group 0."""
    end = torch.nn.functional.pad(offsets, (1, 0)).max()
    return torch.where((torch.arange(gradient.shape[0], device=offsets.device) < end)[:, None], gradient, 0)


def _backward(ctx: Any, gradient: Array, z_gradient: Array) -> tuple[Array, ...]:
    a, b, z, offsets, gather, scatter = ctx.saved_tensors
    if gradient is not None and scatter is not None:
        gradient = _take_rows(gradient, scatter)
    gradient = gradient_of_z(ctx, z, gradient, z_gradient)
    results = [None] * len(ctx.needs_input_grad)
    if gradient is None:
        return tuple(results)
    needs_a, needs_b, needs_bias, needs_addend = ctx.needs_input_grad[:4]
    along_m = b.dim() == 3

    def product(left: Array, right: Array, index: Array = None, alpha: float = ctx.options.alpha,
                dtype: Any = a.dtype) -> Array:
        options = ctx.options._replace(alpha=alpha, beta=0.0, activation=None)
        arrays = {"a": left, "b": right, "offsets": offsets, **({} if index is None else {"gather": index})}
        return _call_operator(arrays, options, dtype)[0]

    if needs_addend:
        whole = _add_rows(_in_groups(gradient, offsets), scatter, gradient.shape[0]) if along_m else gradient
        results[3] = gradient_of_addend(ctx, whole)
    if needs_bias:
        sums = product(gradient.new_ones((1, gradient.shape[0])), gradient, None, 1.0,
                       torch.promote_types(gradient.dtype, torch.float32)) if along_m else gradient
        results[2] = gradient_of_bias(ctx, sums)
    gradient = gradient.to(a.dtype)
    if needs_a and along_m:
        results[0] = _add_rows(product(gradient, b.mT), gather, a.shape[0])
    elif needs_a:
        results[0] = product(b, gradient.mT, gather).mT
    if needs_b and along_m:
        results[1] = product(gradient.mT, a, gather).mT
    elif needs_b:
        results[1] = _add_rows(product(a.mT, gradient), gather, b.shape[0])
    return tuple(results)


_call_operator = with_autograd(operator, _INPUTS, _compute, keep, _backward)


def multiply_tensors(arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    records = is_recorded(arrays)
    if not records and is_eager(arrays):
        return compute_now(multiply_groups, arrays, options, out_dtype)
    if "out" in arrays or "save_z" in arrays:
        raise ValueError("a grouped product that is traced or compiled takes no out or save_z")
    out_dtype = out_dtype or usual_dtype(arrays)
    return _call_operator(arrays, options, out_dtype, out_dtype if records and options.activation else None)[0]
