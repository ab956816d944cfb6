"""The scales of 8-bit matrices: what their shapes mean, and how activations get them."""
from __future__ import annotations

from ._arrays import Array, Frame, require_type, shape_of
from ._library import check, library
from ._product import SCALE_BLOCK, divide_up, matrix_of


def _fits(shape: tuple[int, ...], vector: tuple[int, int]) -> bool:
    """As that vector, or as one value for each matrix."""
    return shape[-2:] == vector or all([size == 1 for size in shape[-2:]])


def terms_of_scales(a: Array, b: Array, scale_a: Array, scale_b: Array) -> dict[str, Array]:
    """Shapes that fit both vectors and blocks mean the same product either way. They are taken as vectors, which
    every target has."""
    (m, k), n = shape_of("a", a, 2)[-2:], shape_of("b", b, 2)[-1]
    left, right = shape_of("scale_a", scale_a), shape_of("scale_b", scale_b)
    require_type("scale_a", scale_a, ("float32",))
    require_type("scale_b", scale_b, ("float32",))
    if _fits(left, (m, 1)) and _fits(right, (1, n)):
        return {"scale_m": scale_a.reshape(-1) if len(left) < 2 else scale_a[..., 0],
                "scale_n": scale_b.reshape(-1) if len(right) < 2 else scale_b[..., 0, :]}
    deep, wide = divide_up(k, SCALE_BLOCK), divide_up(n, SCALE_BLOCK)
    if left[-2:] == (m, deep) and (right[-2:] == (deep, wide) or right[-2:] == (deep, n)):
        return {"scale_a": scale_a, "scale_b": scale_b}
    raise ValueError(f"scale_a has the shape {left} and scale_b {right}. For tensors, or rows and columns, each must "
                     f"have one element or be {(m, 1)} and {(1, n)}. For blocks, scale_a must be {(m, deep)}, and "
                     f"scale_b {(deep, wide)} or {(deep, n)}")


def quantise_matrix(frame: Frame, x: Array, power_of_two_scales: bool) -> tuple[Array, Array]:
    """Gives the values, and the transpose of the scales, which torch._scaled_mm too takes column-major."""
    computed = False
    try:
        require_type("x", x, ("float16", "bfloat16"))
        source = frame.place("a", x)
        m, k = source.shape
        values, scales = frame.empty((m, k), "float8_e4m3fn"), frame.empty((divide_up(k, SCALE_BLOCK), m), "float32")
        to, by_block = frame.place("out", values), frame.place("out", scales)
        by_row = by_block._replace(shape=by_block.shape[::-1], strides=by_block.strides[::-1])
        check(library.gemmlet_quantise(frame.device, m, k, matrix_of(source), matrix_of(to), matrix_of(by_row),
                                       bool(power_of_two_scales), frame.stream))
        computed = True
    finally:
        frame.finish(computed)
    return values, scales
