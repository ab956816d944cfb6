#!/usr/bin/env python3
"""Checks unmodified PyTorch with libgemmlet_cublas preloaded, and times linear layers with and without it.

Usage: pytorch.py path/to/libgemmlet_cublas.so

It starts two workers, one with the library and one without, and gives them the GPU by turns.
"""
import functools
import os
import statistics
import sys
from typing import Any, Callable

from workers import Worker, counts, report, since, work

Tensor = Any  # only the workers import torch

# Each operation's inputs, and how many products of a forward and backward pass are to be served.
# With a bias, the forward pass comes through cuBLASLt.
CASES: list[tuple[str, list[list[int]], int]] = [
    ("mm", [[384, 256], [256, 320]], 3),
    ("mm", [[131, 257], [257, 67]], 3),
    ("bmm", [[5, 96, 128], [5, 128, 72]], 3),
    ("bmm", [[3, 33, 65], [3, 65, 17]], 3),
    ("linear", [[4, 64, 256], [1001, 256]], 3),
    ("linear", [[128, 256], [192, 256], [192]], 3),
]
# Type, tokens, outputs, inputs, and the least speed-up that passes.
LAYERS: list[tuple[str, int, int, int, float]] = [
    ("bfloat16", 4096, 50257, 768, 3),
    ("float16", 4096, 50257, 768, 3),
    ("bfloat16", 4096, 50304, 768, 0.95),
    ("bfloat16", 4096, 4096, 4096, 0.95),
    ("float16", 4096, 4096, 4096, 0.95),
    ("float32", 4096, 4096, 4096, 0),
]
ROUNDS = 9
CALLS = 20  # in a round
DEVICE = "cuda"


# ---- The workers ----

def both_passes(operation: Callable[..., Tensor], inputs: list[Tensor], gradient: Tensor) -> list[Tensor]:
    import torch
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = operation(*leaves)
    return [output.detach(), *torch.autograd.grad(output, leaves, gradient)]


def worst_error(operation: Callable[..., Tensor], tensors: list[Tensor], results: list[Tensor]) -> float:
    """As a share of what f32 accumulators and one rounding allow, against f64 on the CPU. TF32 would exceed it."""
    import torch
    exact = [tensor.cpu().double() for tensor in tensors]
    wanted = both_passes(operation, exact[:-1], exact[-1])
    magnitudes = both_passes(operation, [tensor.abs() for tensor in exact[:-1]], exact[-1].abs())
    worst = 0.0
    for got, want, magnitude in zip(results, wanted, magnitudes):
        limit = torch.finfo(got.dtype).eps * want.abs() + 2.0**-18 * magnitude
        share = ((got.cpu().double() - want).abs() / limit).nan_to_num(nan=1e30)
        worst = max(worst, float(share.max()))
    return worst


def check(name: str, shapes: list[list[int]], type_name: str, in_graph: bool) -> dict[str, Any]:
    import torch
    operation = torch.nn.functional.linear if name == "linear" else getattr(torch, name)
    torch.manual_seed(1)
    output_shape = operation(*[torch.zeros(shape) for shape in shapes]).shape
    tensors = [torch.randn(shape).to(DEVICE, getattr(torch, type_name)) for shape in [*shapes, output_shape]]
    before = counts()
    if in_graph:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            both_passes(operation, tensors[:-1], tensors[-1])
        torch.cuda.synchronize()
        before = counts()
        with torch.cuda.graph(graph, stream=stream):
            results = both_passes(operation, tensors[:-1], tensors[-1])
        for _ in range(2):  # with inputs that the capture never saw
            for tensor in tensors:
                tensor.copy_(torch.randn(tensor.shape))
            graph.replay()
    else:
        results = both_passes(operation, tensors[:-1], tensors[-1])
    return {"counts": since(before), "error": worst_error(operation, tensors, results)}


@functools.lru_cache(maxsize=1)
def layer(type_name: str, tokens: int, outputs: int, inputs: int) -> tuple[Any, Tensor]:
    import torch
    torch.manual_seed(1)
    options = {"device": DEVICE, "dtype": getattr(torch, type_name)}
    return torch.nn.Linear(inputs, outputs, bias=False, **options), torch.randn(tokens, inputs, **options)


def time_layer(type_name: str, tokens: int, outputs: int, inputs: int) -> dict[str, Any]:
    import torch
    linear, x = layer(type_name, tokens, outputs, inputs)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    calls = CALLS // 4 if type_name == "float32" else CALLS
    with torch.no_grad():
        linear(x)
        linear(x)
        before = counts()
        start.record()
        for _ in range(calls):
            linear(x)
        end.record()
    end.synchronize()
    return {"counts": since(before), "calls": calls, "microseconds": 1000 * start.elapsed_time(end) / calls}


def check_layer(type_name: str, tokens: int, outputs: int, inputs: int) -> dict[str, Any]:
    """Checks a sample of the rows and columns, the last of each among them."""
    import torch
    linear, x = layer(type_name, tokens, outputs, inputs)
    rows, cols = list(range(tokens - 1, 0, -61)), list(range(outputs - 1, 0, -97))
    with torch.no_grad():
        got, weight = linear(x)[rows][:, cols], linear.weight[cols]
    return {"error": worst_error(torch.nn.functional.linear, [x[rows], weight, got], [got])}


# ---- The judge ----

def judge_case(ours: Worker, theirs: Worker, case: int, type_name: str, in_graph: bool) -> bool:
    name, shapes, products = CASES[case]
    for worker in ours, theirs:
        worker.send("check", name, shapes, type_name, in_graph)
    got, peer = ours.receive(), theirs.receive()
    title = f"{name} {shapes} {type_name}{' in a graph' if in_graph else ''}"
    if "failure" in got:
        return report(False, f"{title}: {got}; without gemmlet: {peer}")
    served, passed_on = got["counts"]
    return report(got["error"] <= 1 and served >= products and passed_on == 0,
                  f"{title}: error {got['error']:.2f} (cuBLAS {peer.get('error', -1):.2f}), "
                  f"served {served}, passed on {passed_on}")


def judge_layer(ours: Worker, theirs: Worker, shape: tuple[str, int, int, int], least: float) -> bool:
    rounds = [(ours.ask("time", *shape), theirs.ask("time", *shape)) for _ in range(ROUNDS)]
    checked = ours.ask("layer", *shape)
    for answer in checked, *[answer for pair in rounds for answer in pair]:
        if "failure" in answer:
            return report(False, f"linear {shape}: {answer}")
    ratios = [peer["microseconds"] / got["microseconds"] for got, peer in rounds]
    ratio = statistics.median(ratios)
    times = [statistics.median(pair[side]["microseconds"] for pair in rounds) for side in (0, 1)]
    served = [sum(pair[side]["counts"][0] for pair in rounds) for side in (0, 1)]
    calls = sum(got["calls"] for got, _ in rounds)
    return report(ratio >= least and served == [calls, 0] and checked["error"] <= 1,
                  f"linear {shape}: {times[0]:.0f} us, cuBLAS {times[1]:.0f} us, {ratio:.2f} times "
                  f"({min(ratios):.2f} to {max(ratios):.2f}; needs {least}), error {checked['error']:.2f}, "
                  f"served {served[0]} of {calls} (without: {served[1]})")


def main() -> int:
    if sys.argv[1:] == ["--worker"]:
        import torch
        torch.set_num_threads(4)
        work({"check": check, "time": time_layer, "layer": check_layer})
        return 0
    if len(sys.argv) != 2 or not os.path.isfile(sys.argv[1]):
        sys.exit(__doc__)
    library = os.path.abspath(sys.argv[1])
    ours = Worker(__file__, {"LD_PRELOAD": library, "GEMMLET_VERBOSE": "1", "GEMMLET_SERVE": "all"})
    theirs = Worker(__file__, {"LD_PRELOAD": ""})
    results = [judge_case(ours, theirs, case, type_name, in_graph) for in_graph in (False, True)
               for type_name in ("float32", "float16", "bfloat16") for case in range(len(CASES))]
    results += [judge_layer(ours, theirs, row[:4], row[4]) for row in LAYERS]
    results += [worker.close() for worker in (ours, theirs)]
    return 0 if report(all(results), f"{sum(results)} of {len(results)} checks passed") else 1


if __name__ == "__main__":
    sys.exit(main())
