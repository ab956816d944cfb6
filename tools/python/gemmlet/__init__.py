"""Matrix products on a GPU, for the arrays of PyTorch, CuPy, JAX and NumPy. docs/python.md is the manual."""
from __future__ import annotations

import math
from typing import Any

from ._arrays import Array, is_tensor, multiply, read_number, shape_of
from ._dlpack import frame_of
from ._grouped import multiply_groups
from ._library import Error, version
from ._product import Options
from ._scaled import quantise_matrix, terms_of_scales
from ._weights import Weights, take_weights

__all__ = ["Error", "Weights", "grouped_matmul", "matmul", "quantise", "scaled_matmul"]
__version__ = version()


def _read_terms(arrays: dict[str, Array], terms: dict[str, Array], out_dtype: Any, alpha: float, beta: float | None,
                *other_options: Any) -> tuple[dict[str, Array], Options]:
    """Adds the terms that are given to the required arrays."""
    out, addend = terms["out"], terms["addend"]
    beta = float(addend is not None) if beta is None else read_number("beta", beta, float)
    if beta and addend is None:
        if out is None:
            raise ValueError(f"beta is {beta}, but there is no addend and no out for it to multiply")
        terms["addend"] = out
    if out is not None and out_dtype is not None and out_dtype != out.dtype:
        raise TypeError(f"out is of {out.dtype}, but out_dtype is {out_dtype}")
    for name, array in terms.items():
        if array is not None:
            arrays[name] = array
    options = (read_number("alpha", alpha, float), beta, *other_options, take_weights(arrays))
    return arrays, Options(*options)


def _limits_of(sm_limit: int, activation: str | None, gate_limit: float | None) -> tuple[int, float]:
    usual = 7.0 if activation == "clamped_swiglu" else 0.0
    return (read_number("sm_limit", sm_limit, int),
            usual if gate_limit is None else read_number("gate_limit", gate_limit, float))


def _multiply(arrays: dict[str, Array], options: Options, out_dtype: Any) -> Array:
    if is_tensor(arrays["a"]):
        from ._torch import multiply_tensors
        return multiply_tensors(arrays, options, out_dtype)
    return multiply(frame_of(arrays["a"]), arrays, options, out_dtype)


def matmul(a: Array, b: Array, *, bias: Array = None, activation: str | None = None, precision: str = "full",
           batch_invariant: bool = False, out: Array = None, out_dtype: Any = None, alpha: float = 1.0,
           beta: float | None = None, addend: Array = None, bias_m: Array = None, scale_m: Array = None,
           scale_n: Array = None, save_z: Array = None, derivative_at: Array = None, b2: Array = None,
           bias2: Array = None, scale_n2: Array = None, epilogue: str | None = None, epilogue_data: Array = None,
           sm_limit: int = 0, gate_limit: float | None = None) -> Array:
    """Gives activation(z), as an array of a's kind, where

        z = alpha * scale_m[i] * scale_n[j] * (a @ b)[i, j] + beta * addend[i, j] + bias_m[i] + bias[j]

    Leading dimensions are batches, and broadcast as they do for `@`. Beta is 1 with an addend; without one it is
    0, or multiplies what `out` holds. `activation` is "relu", "gelu_tanh", "gelu_erf" or "silu", and `precision`,
    for f32, is "full", "tf32" or "split". `epilogue` is the C text of a function in the activation's place.
    `b` and `b2` may be Weights.
    """
    arrays, options = _read_terms(
        {"a": a, "b": b}, {"out": out, "addend": addend, "save_z": save_z, "derivative_at": derivative_at, "b2": b2,
                           "bias": bias, "bias_m": bias_m, "scale_m": scale_m, "scale_n": scale_n, "bias2": bias2,
                           "scale_n2": scale_n2, "epilogue_data": epilogue_data},
        out_dtype, alpha, beta, activation, precision, batch_invariant, epilogue,
        *_limits_of(sm_limit, activation, gate_limit))
    return _multiply(arrays, options, out_dtype)


def grouped_matmul(a: Array, b: Array, offsets: Array, *, gather: Array = None, scatter: Array = None,
                   bias: Array = None, activation: str | None = None, precision: str = "full",
                   batch_invariant: bool = False, out: Array = None, out_dtype: Any = None, alpha: float = 1.0,
                   beta: float | None = None, addend: Array = None, bias_m: Array = None, scale_m: Array = None,
                   scale_n: Array = None, save_z: Array = None, derivative_at: Array = None, b2: Array = None,
                   bias2: Array = None, scale_n2: Array = None, epilogue: str | None = None,
                   epilogue_data: Array = None, sm_limit: int = 0, gate_limit: float | None = None) -> Array:
    """Multiplies groups as torch._grouped_mm does. Group g has the range r from offsets[g - 1], or 0, to offsets[g].

    If b has 3 dimensions, result[r] = a[r] @ b[g]; `gather` reads a[gather[r]], and `scatter` writes
    result[scatter[r]]. If b has 2, result[g] = a[:, r] @ b[r]; `gather` reads b[gather[r]]. The offsets and the
    indices are int32. The other keywords are matmul's, with the groups as the batch.
    """
    arrays, options = _read_terms(
        {"a": a, "b": b, "offsets": offsets},
        {"gather": gather, "scatter": scatter, "out": out, "addend": addend, "save_z": save_z,
         "derivative_at": derivative_at, "b2": b2, "bias": bias, "bias_m": bias_m, "scale_m": scale_m,
         "scale_n": scale_n, "bias2": bias2, "scale_n2": scale_n2, "epilogue_data": epilogue_data},
        out_dtype, alpha, beta, activation, precision, batch_invariant, epilogue,
        *_limits_of(sm_limit, activation, gate_limit))
    if is_tensor(a):
        from ._torch_grouped import multiply_tensors
        return multiply_tensors(arrays, options, out_dtype)
    return multiply_groups(frame_of(a), arrays, options, out_dtype)


def scaled_matmul(a: Array, b: Array, scale_a: Array, scale_b: Array, *, bias: Array = None, out_dtype: Any = None,
                  activation: str | None = None, batch_invariant: bool = False, out: Array = None, alpha: float = 1.0,
                  beta: float | None = None, addend: Array = None, sm_limit: int = 0) -> Array:
    """Gives (scale_a * a) @ (scale_b * b) + bias for 8-bit matrices, as torch._scaled_mm does.

    The scales are f32. Either each has one element or the shape (m, 1) for a and (1, n) for b; or, for blocks of
    FP8, scale_a is (m, k / 128) and scale_b is (k / 128, n / 128) or (k / 128, n), rounded up. The other keywords
    are matmul's.
    """
    arrays, options = _read_terms({"a": a, "b": b, **terms_of_scales(a, b, scale_a, scale_b)},
                                  {"out": out, "addend": addend, "bias": bias}, out_dtype, alpha, beta, activation,
                                  "full", batch_invariant, None, *_limits_of(sm_limit, None, None))
    return _multiply(arrays, options, out_dtype)


def quantise(x: Array, *, power_of_two_scales: bool = False) -> tuple[Array, Array]:
    """Gives scaled_matmul's `a` and `scale_a` for f16 or bf16 activations: e4m3 values, and an f32 scale for each
    128 of the last dimension."""
    *rows, k = shape_of("x", x, 1)
    matrix = x.reshape((math.prod(rows), k)) if len(rows) != 1 else x
    if is_tensor(x):
        from . import _torch_quantise
        values, scales = _torch_quantise.quantise_tensor(matrix, bool(power_of_two_scales))
    else:
        values, scales = quantise_matrix(frame_of(matrix, "x"), matrix, power_of_two_scales)
    return values.reshape((*rows, k)), scales.T.reshape((*rows, scales.shape[0]))
