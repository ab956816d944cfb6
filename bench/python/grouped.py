#!/usr/bin/env python3
"""Times grouped bf16 products beside torch._grouped_mm, and what a gather adds to gemmlet's.

The list has the columns along, n, k and rows, as gemmlet-bench reads them. Only products with over 64 rows in a mean
group are timed, since smaller ones may stay in L2. Graphs of 4 calls are replayed by turns, and times are medians.
"""
import argparse
import csv
import statistics
import sys
from typing import Any, Callable

import gemmlet
import torch

Tensor = Any
CALLS, ROUNDS, TOKENS_EXPERTS = 4, 5, 4  # the last is how many rows each gathered token has


def microseconds(routines: list[Callable[[], Tensor]]) -> list[float]:
    graphs, spacer = [torch.cuda.CUDAGraph() for _ in routines], torch.zeros(4096, device="cuda")
    for graph, routine in zip(graphs, routines):
        routine()
        with torch.cuda.graph(graph):
            for _ in range(CALLS):
                spacer.add_(1)
                routine()
    times: list[list[float]] = [[] for _ in graphs]
    for turn in range(ROUNDS + 1):
        for i in range(len(graphs))[::-1 if turn % 2 else 1]:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            start.record()
            graphs[i].replay()
            end.record()
            end.synchronize()
            times[i].append(1e3 * start.elapsed_time(end) / CALLS)
    return [statistics.median(each[1:]) for each in times]


def draw(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def race(along: str, n: int, k: int, sizes: list[int]) -> list[float]:
    """PyTorch's time, gemmlet's, and gemmlet's with a gather."""
    ends, rows = torch.tensor(sizes, device="cuda").cumsum(0).int(), sum(sizes)
    tokens = draw(rows // TOKENS_EXPERTS + 1, k)
    index = torch.cat([torch.randperm(max(size, len(tokens)))[:size].sort()[0] % len(tokens) for size in sizes])
    index = index.int().cuda()
    a, b = (tokens[index], draw(len(sizes), n, k).mT) if along == "m" else (draw(rows, n).T, tokens[index])
    sources = (tokens, b) if along == "m" else (a, tokens)
    theirs = torch._grouped_mm(a, b, ends)
    out = torch.empty_like(theirs)
    routines: list[Callable[[], Tensor]] = [
        lambda: torch._grouped_mm(a, b, ends), lambda: gemmlet.grouped_matmul(a, b, ends, out=out),
        lambda: gemmlet.grouped_matmul(*sources, ends, gather=index, out=out)]
    for routine in routines[1:]:
        out.fill_(float("nan"))
        if not (routine() - theirs).abs().max() <= theirs.abs().max() / 100:
            sys.exit(f"FAILED: along {along}, {n} x {k} differs from PyTorch's")
    return microseconds(routines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", type=argparse.FileType(), help="the list")
    results: dict[str, list[list[float]]] = {}
    for row in csv.DictReader(parser.parse_args().shapes):
        sizes = [int(size) for size in row["rows"].split()]
        if sum(sizes) > 64 * len(sizes):
            times = race(row["along"], int(row["n"]), int(row["k"]), sizes)
            results.setdefault(row["along"], []).append(times)
            print(f"along {row['along']}, {row['n']} x {row['k']}: PyTorch {times[0]:.0f} us, gemmlet {times[1]:.0f}, "
                  f"with a gather {times[2]:.0f}", flush=True)
    for along, all_times in results.items():
        theirs, ours, gathered = map(statistics.geometric_mean, zip(*all_times))
        print(f"along {along} on {torch.cuda.get_device_name()}: {theirs / ours:.3f} times as fast as PyTorch; "
              f"a gather costs {gathered / ours - 1:.1%}")


if __name__ == "__main__":
    main()
