#!/usr/bin/env python3
"""Turns gemmlet-bench's JSON into the performance page's tables and chart."""

import argparse
import json
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

# An H100 SXM's TFLOP/s. The 16-bit and f64 figures are measured. TF32 runs at half the 16-bit rate and the
# 8-bit types at twice it, split makes three 16-bit products, and f32's is 132 SMs making 128 FMAs a
# clock at 1.98 GHz.
H100_TERAFLOPS: dict[str, float] = {"f16": 879, "bf16": 879, "tf32": 439.5, "split": 293, "f32": 66.9,
                                    "f64": 68, "i8": 1758, "e4m3": 1758, "e5m2": 1758,
                                    "cf32": 66.9, "ctf32": 439.5, "csplit": 293, "cf64": 68}

# A ratio under this is a loss that a user would notice.
LOSS = 0.95


@dataclass
class Row:
    group: str
    shape: str
    multiplied: str  # the type whose limit applies
    microseconds: float
    peer_microseconds: float
    teraflops: float
    gigabytes: float
    calls: float
    forced: bool  # its configuration, by --config

    @property
    def ratio(self) -> float:
        return self.peer_microseconds / self.microseconds


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def markdown(text: str) -> str:
    """Keeps a name from ending its cell or becoming markup. An underscore within a word is neither."""
    return re.sub(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def read_results(path: Path) -> tuple[str, list[Row]]:
    """Returns a title, and the last repetition of each product that was timed beside the peer."""
    results = json.loads(path.read_text(encoding="utf-8"))
    # A list may have a shape twice, and then only the family tells its rows apart.
    timed = {(entry.get("family_index"), printable(entry["name"])): entry for entry in results["benchmarks"]
             if "ratio" in entry and entry.get("run_type") != "aggregate"}
    rows = []
    for (_, full_name), entry in timed.items():
        group, kind, layout, sizes, *rest = full_name.split("/")
        forced = "".join(f" with {part}" for part in rest if "tile=" in part)
        m, n, k, batch = sizes.split("x")
        shape = f"{kind} {layout} {m} x {n} x {k}" + (f", {batch} times" if batch != "1" else "")
        for name, _, value in (part.partition(":") for part in rest):
            if name in ("lda", "ldb", "ldc", "unaligned", "shared"):
                shape += f", {name} {value}"
            shape += {"out": f", to {value}", "pointers": f", {value} pointers", "epilogue": f", {value}"}.get(name, "")
        multiplied = kind.removeprefix("f32x").split("x")[0]
        rows.append(Row(group + forced, shape, multiplied, entry["gemmlet_us"], entry["peer_us"], entry["TFLOP/s"],
                        entry["GB/s"], entry.get("calls", 1), bool(forced)))
    if not rows:
        raise ValueError("no product was timed beside a peer")
    return printable(f"gemmlet against {results['context']['peer']} on {results['context']['card']}"), rows


def by_group(rows: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.group, []).append(row)
    return groups


def mean_ratio(rows: list[Row]) -> float:
    return statistics.geometric_mean(row.ratio for row in rows)


def print_groups(rows: list[Row]) -> None:
    """The last line covers the planner's choices, so that no shape counts twice."""
    has_calls = any(row.calls != 1 for row in rows)
    print(f"| Group | Shapes | Ratio | Under {LOSS} | Lowest | Highest |" + " Ratio of total times |" * has_calls)
    print("|---|" + "---:|" * (5 + has_calls))
    lines = [(markdown(name), members) for name, members in by_group(rows).items()]
    if planned := [row for row in rows if not row.forced]:
        lines.append(("**All shapes**", planned))
    for name, members in lines:
        ratios = [row.ratio for row in members]
        losses = sum(ratio < LOSS for ratio in ratios) / len(ratios)
        total = (sum(row.calls * row.peer_microseconds for row in members)
                 / sum(row.calls * row.microseconds for row in members))
        print(f"| {name} | {len(ratios)} | {mean_ratio(members):.2f} | {losses:.0%} | {min(ratios):.2f} "
              f"| {max(ratios):.2f} |" + f" {total:.2f} |" * has_calls)


def print_products(rows: list[Row], teraflops: dict[str, float], gigabytes: float) -> None:
    print("\n| Group | Product | gemmlet, µs | Peer, µs | Ratio | Share of the limit |")
    print("|---|---|---:|---:|---:|---|")
    for row in rows:
        share, limit = max((row.teraflops / teraflops[row.multiplied], "arithmetic"),
                           (row.gigabytes / gigabytes, "memory"))
        ratio = f"{row.ratio:.2f}" if row.ratio >= LOSS else f"**{row.ratio:.2f}**"
        print(f"| {markdown(row.group)} | {markdown(row.shape)} | {row.microseconds:.1f} "
              f"| {row.peer_microseconds:.1f} | {ratio} | {share:.0%} of {limit} |")


def draw_chart(title: str, rows: list[Row], path: Path) -> None:
    """A line for each group, with a dot for each shape and a bar at the geometric mean."""
    groups = by_group(rows)
    figure = Figure(figsize=(8, 1.2 + 0.32 * len(groups)), layout="constrained")
    axes = figure.subplots()
    for line, members in enumerate(groups.values()):
        ratios = [row.ratio for row in members]
        heights = [line + 0.09 * (i % 5 - 2) for i in range(len(ratios))]
        axes.scatter(ratios, heights, s=18, c=["#1f77b4" if ratio >= LOSS else "#d62728" for ratio in ratios])
        axes.vlines(mean_ratio(members), line - 0.36, line + 0.36, color="black")
    axes.axvline(1, color="grey", linewidth=0.8, zorder=0)
    axes.set_xscale("log")
    least, most = axes.get_xlim()
    ticks = [tick for tick in (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20, 50)
             if least <= tick <= most]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(groups)),
                    [f"{name}  {mean_ratio(members):.2f}" for name, members in groups.items()],
                    parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(f"Speed-up: a dot for each shape, red under {LOSS}, and a bar at the geometric mean")
    axes.set_title(title, parse_math=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def read_limits(text: str) -> dict[str, float]:
    """Reads "f64=68,tf32=440". A bare number is the limit for f16 and bf16."""
    limits = {}
    for item in text.split(","):
        kind, _, number = item.rpartition("=")
        if kind and kind not in H100_TERAFLOPS:
            raise argparse.ArgumentTypeError(f"'{kind}' is not one of {', '.join(H100_TERAFLOPS)}")
        if not re.fullmatch(r"\d+\.?\d*", number) or float(number) == 0:
            raise argparse.ArgumentTypeError(f"'{number}' is not a number above 0")
        limits.update({name: float(number) for name in ([kind] if kind else ["f16", "bf16"])})
    return limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from gemmlet-bench --benchmark_out")
    parser.add_argument("--chart", type=Path, help="an SVG or PNG file to write")
    parser.add_argument("--lowest", type=int, metavar="N", help="list only the N products with the lowest ratios")
    parser.add_argument("--teraflops", type=read_limits, default=H100_TERAFLOPS,
                        help="the card's limits, such as 312,tf32=156,f64=19.5, where the bare number is for "
                             "f16 and bf16 (default: an H100's)")
    parser.add_argument("--gigabytes", type=float, default=3140, help="its memory's GB/s (default: an H100's)")
    options = parser.parse_args()
    if options.lowest is not None and options.lowest < 1:
        parser.error(f"--lowest is {options.lowest}, but it must be at least 1")
    try:
        title, rows = read_results(options.results)
        for row in rows:
            if row.multiplied not in options.teraflops:
                raise ValueError(f"there are {row.multiplied} products, but --teraflops has no {row.multiplied}=N")
        print_groups(rows)
        listed = sorted(rows, key=lambda row: row.ratio)[:options.lowest] if options.lowest else rows
        print_products(listed, options.teraflops, options.gigabytes)
        if options.chart:
            draw_chart(title, rows, options.chart)
    except KeyError as error:
        sys.exit(f"{options.results}: {error} is missing, so this is not gemmlet-bench's JSON")
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"{options.results}: {error}")


if __name__ == "__main__":
    main()
