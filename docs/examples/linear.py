#!/usr/bin/env python3
"""A linear layer, Y = ReLU(X W' + bias), on NumPy's arrays. PyTorch's or CuPy's would stay on the GPU."""
import sys

import numpy as np

import gemmlet


def main() -> int:
    random = np.random.default_rng(1)  # small whole numbers, so that every sum is exact
    x, w, bias = (random.integers(-5, 6, shape).astype(np.float32) for shape in [(24, 56), (40, 56), (40,)])

    y = gemmlet.matmul(x, w.T, bias=bias, activation="relu")

    wrong = np.count_nonzero(y != np.maximum(x @ w.T + bias, 0))
    print(f"{wrong} wrong of {y.size}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
