"""The custom operator through which torch.compile sees activations being quantised. It has no derivative, so
PyTorch raises an error in `backward`."""
from __future__ import annotations

import torch

from ._arrays import Array
from ._product import SCALE_BLOCK, divide_up
from ._scaled import quantise_matrix
from ._torch import is_eager, is_recorded
from ._torch_frames import frame_of


def _empty_outputs(x: Array, power_of_two_scales: bool) -> tuple[Array, Array]:
    m, k = x.shape
    return (x.new_empty((m, k), dtype=torch.float8_e4m3fn),
            x.new_empty((divide_up(k, SCALE_BLOCK), m), dtype=torch.float32))


def _compute(x: Array, power_of_two_scales: bool) -> tuple[Array, Array]:
    return quantise_matrix(frame_of(x, "x"), x, power_of_two_scales)


operator = torch.library.custom_op("gemmlet::quantise", _compute, mutates_args=(),
                                   schema="(Tensor x, bool power_of_two_scales) -> (Tensor, Tensor)")
operator.register_fake(_empty_outputs)


def quantise_tensor(x: Array, power_of_two_scales: bool) -> Array:
    is_direct = not is_recorded({"x": x}) and is_eager({"x": x})
    return (_compute if is_direct else operator)(x, power_of_two_scales)
