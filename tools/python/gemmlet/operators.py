"""Importing this registers the PyTorch operators, which a program must do before it loads an exported graph."""
from . import _torch, _torch_grouped, _torch_quantise

__all__ = ["grouped_matmul", "matmul", "quantise"]
matmul, grouped_matmul, quantise = _torch.operator, _torch_grouped.operator, _torch_quantise.operator
