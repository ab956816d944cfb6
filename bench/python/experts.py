#!/usr/bin/env python3
"""Times Qwen3-30B's mixture-of-experts block from transformers in bf16, with PyTorch's grouped product and gemmlet's.

    swapped   grouped_matmul stands in for torch._grouped_mm, and nothing else changes
    indexed   It also gathers and scatters the tokens, so that they are not copied

Outputs and gradients are compared with the block's in f32, and may have 1.25 times PyTorch's error. A speed-up is the
median over rounds that the three take by turns. It ends with the host's time for a small dense and grouped product.
"""
import argparse
import copy
import statistics
import sys
import time
from typing import Any, Callable

import gemmlet
import torch
from transformers import Qwen3MoeConfig
from transformers.integrations import moe
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeSparseMoeBlock

Tensor = Any
Block = Any
MOST_ERROR, ROUND_SECONDS, ROUNDS = 1.25, 0.015, 21


def swapped(experts: Any, x: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
    theirs, moe._grouped_mm = moe._grouped_mm, lambda a, b, offs: gemmlet.grouped_matmul(a, b, offs)
    try:
        return moe.grouped_mm_experts_forward(experts, x, chosen, weights)
    finally:
        moe._grouped_mm = theirs


def indexed(experts: Any, x: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
    owners, order = torch.sort(chosen.flatten())
    ends = torch.searchsorted(owners, torch.arange(experts.num_experts, device=x.device), right=True, out_int32=True)
    order = order.int()
    gate, up = gemmlet.grouped_matmul(x, experts.gate_up_proj.mT, ends, gather=order // chosen.shape[1]).chunk(2, -1)
    y = gemmlet.grouped_matmul(experts.act_fn(gate) * up, experts.down_proj.mT, ends, scatter=order)
    return (y.view(*chosen.shape, -1) * weights[..., None]).sum(1)


def using(block: Block, way: str) -> Block:
    block.experts.config._experts_implementation_internal = way
    return block


def results_of(block: Block, x: Tensor, routing: tuple[Tensor, Tensor], gradient: Tensor) -> list[Tensor]:
    """The output, and the gradients of the tokens and the experts' weights. The routing is the same in every type."""
    x = x.to(block.gate.weight.dtype).requires_grad_()
    y = block.experts(x, routing[1], routing[0].to(x.dtype))
    return [y, *torch.autograd.grad(y, [x, *block.experts.parameters()], gradient.to(y.dtype))]


def seconds_of(step: Callable[[], Any], steps: int, waits: bool = True) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    if waits:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def captured(step: Callable[[], Any]) -> Callable[[], Any]:
    graph = torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        step()
    return graph.replay  # type: ignore[no-any-return]


def speed_ups(block: Block, step: Callable[[], Any], ways: list[str], in_graphs: bool = False) -> str:
    """Over the first way."""
    times: dict[str, list[float]] = {way: [] for way in ways}
    routines = {}
    for way in ways:
        using(block, way)
        routines[way] = captured(step) if in_graphs else step
    steps = max(1, round(ROUND_SECONDS / min(seconds_of(routines[ways[-1]], 1) for _ in range(2))))
    for turn in range(ROUNDS):
        for way in ways[::-1] if turn % 2 else ways:
            using(block, way)
            times[way].append(seconds_of(routines[way], steps))
    ratios = [f"{way} {statistics.median(slow / fast for slow, fast in zip(times[ways[0]], times[way])):.2f}"
              for way in ways[1:]]
    return f"PyTorch {1e3 * statistics.median(times[ways[0]]):.3f} ms, {', '.join(ratios)}"


def judge(block: Block, tokens: int) -> bool:
    x, gradient = torch.randn(2, tokens, block.experts.hidden_dim, device="cuda", dtype=torch.bfloat16)
    with torch.no_grad():
        routing = block.gate(x)[1:]
    exact = results_of(copy.deepcopy(using(block, "eager")).float(), x, routing, gradient)
    errors = {way: [float((got.detach() - right.detach()).norm() / right.detach().norm())
                    for got, right in zip(results_of(using(block, way), x, routing, gradient), exact)]
              for way in ("grouped_mm", "swapped", "indexed")}
    worst = max(ours / theirs for way in ("swapped", "indexed")
                for ours, theirs in zip(errors[way], errors["grouped_mm"]))
    print(f"{tokens} tokens: {worst:.2f} times PyTorch's error" + ("" if worst <= MOST_ERROR else ": FAILED"))

    def train() -> None:
        torch.autograd.grad(block(leaf), [leaf, *block.parameters()], gradient[None])
    leaf = x[None].detach().requires_grad_()
    infer = torch.no_grad()(lambda: block(x[None]))
    print("  forward:", speed_ups(block, infer, list(errors)))
    print("  forward in a CUDA graph:", speed_ups(block, infer, list(errors), in_graphs=True))
    print("  forward and backward:", speed_ups(block, train, list(errors)))
    return worst <= MOST_ERROR


def print_host_times() -> None:
    a, b = torch.randn(2, 64, 64, device="cuda", dtype=torch.bfloat16)
    experts, ends = torch.stack([b, b]), torch.tensor([20, 64], device="cuda", dtype=torch.int32)
    calls = {"matmul": lambda: gemmlet.matmul(a, b), "torch.matmul": lambda: torch.matmul(a, b),
             "grouped_matmul": lambda: gemmlet.grouped_matmul(a, experts, ends),
             "torch._grouped_mm": lambda: torch._grouped_mm(a, experts, ends)}
    for name, call in calls.items():
        seconds = statistics.median(seconds_of(call, 100, False) for _ in range(41))
        print(f"{name} takes the host {1e6 * seconds:.1f} us")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokens", nargs="*", type=int, default=[16, 4096], help="default: 16 4096")
    options = parser.parse_args()
    if not torch.cuda.is_available() or min(options.tokens) < 1:
        parser.error("it needs a GPU, and at least 1 token")
    moe.ALL_EXPERTS_FUNCTIONS.register("swapped", swapped)
    moe.ALL_EXPERTS_FUNCTIONS.register("indexed", indexed)
    torch.manual_seed(1)
    with torch.device("cuda"):
        block = Qwen3MoeSparseMoeBlock(Qwen3MoeConfig()).bfloat16()
    for parameter in block.parameters():
        torch.nn.init.normal_(parameter, std=0.02)
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    passed = [judge(block, tokens) for tokens in options.tokens]
    print_host_times()
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
