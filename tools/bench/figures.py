#!/usr/bin/env python3
"""Draws the plots of a run with peers, and prints its tables as Markdown."""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
from opk_bench.report import NOT_STREAMING, Record, read_records
from opk_bench.workloads import Row, read_rows

Results = Sequence[tuple[Row, Record]]

# A field of a record, its name in a legend, and its colour.
SERIES = (
    ("opk", "opk", "#0b5cad"),
    ("opk_dynamic", "opk, dynamic shapes", "#7db7e8"),
    ("compiled", "torch.compile", "#e08a1e"),
    ("eager", "PyTorch eager", "#8a8a8a"),
)
# A peer wins a row if it is this much faster, which is more than noise.
NOISE = 1.02


def mean_speed(results: Results, field: str, mark: str) -> float:
    """How many times as fast as `mark`, as a geometric mean."""
    return statistics.geometric_mean(
        getattr(record, mark) / getattr(record, field) for _, record in results
    )


def by_op(results: Results) -> dict[str, Results]:
    ops = dict.fromkeys(row.op for row, _ in results)
    return {op: [pair for pair in results if pair[0].op == op] for op in ops}


def plot_ops(streaming: Results, path: Path) -> None:
    groups = by_op(streaming)
    figure, axes = plt.subplots(figsize=(7.5, 6.5), layout="constrained")
    for field, label, colour in SERIES:
        shares = [mean_speed(group, field, "limit") for group in groups.values()]
        order = 3 if field == "opk" else 2
        axes.scatter(shares, list(groups), color=colour, label=label, zorder=order)
    axes.set(xlim=(0, 1.05), xlabel="share of the memory limit")
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.grid(color="#e6e6e6")
    figure.legend(loc="outside upper center", ncols=len(SERIES), frameon=False)
    figure.savefig(path, metadata={"Date": None})


def plot_layer_norm(results: Results, path: Path) -> None:
    panels = {
        "forward, f16": ("layer_norm", "f16", False),
        "forward, f32": ("layer_norm", "f32", False),
        "dx, f16": ("layer_norm_grad", "f16", False),
        "dx, dscale and dbias, f16": ("layer_norm_grad", "f16", True),
    }
    figure, grid = plt.subplots(2, 2, figsize=(7.5, 5.5), layout="constrained")
    for axes, (title, kind) in zip(grid.flat, panels.items(), strict=True):
        alike = [
            (row, record)
            for row, record in results
            if (row.op, row.dtype, bool(row.attrs.get("params"))) == kind
        ]
        height = statistics.mode(row.shapes[0][0] for row, _ in alike)
        line = [pair for pair in alike if pair[0].shapes[0][0] == height]
        widths = [row.shapes[0][-1] for row, _ in line]
        for field, label, colour in reversed(SERIES):
            shares = [mean_speed([pair], field, "limit") for pair in line]
            axes.plot(widths, shares, ".-", color=colour, label=label)
        axes.set_xscale("log", base=2)
        axes.set_xticks(widths[::2], map(str, widths[::2]))
        axes.set(title=f"{title}, {height} rows", ylim=(0, 1.05))
        axes.grid(color="#e6e6e6")
    figure.supxlabel("width")
    figure.supylabel("share of the memory limit")
    handles = grid[0, 0].get_lines()[::-1]
    figure.legend(
        handles=handles, loc="outside upper center", ncols=len(SERIES), frameon=False
    )
    figure.savefig(path, metadata={"Date": None})


def format_line(title: str, results: Results, streams: bool) -> str:
    def pair(mark: str) -> str:
        return " / ".join(
            f"{mean_speed(results, field, mark):.2f}"
            for field in ("opk", "opk_dynamic")
        )

    mark = "limit" if streams else "peer"
    worst = min(results, key=lambda result: mean_speed([result], "opk", mark))
    return (
        f"| {title} | {len(results)} | {pair('limit') if streams else ''} "
        f"| {pair('peer')} | {worst[0].id}: {mean_speed([worst], 'opk', mark):.2f} "
        f"{'of the limit' if streams else 'times the peer'} |"
    )


def print_tables(results: Results, streaming: Results) -> None:
    print("| op | rows | of the limit | times the best peer | weakest row |")
    print("|---|---|---|---|---|")
    print(format_line("**All streaming rows**", streaming, streams=True))
    for op, group in by_op(streaming).items():
        print(format_line(op, group, streams=True))
    for op, group in by_op(results).items():
        if op in NOT_STREAMING:
            print(format_line(op, group, streams=False))

    print("\n| row | type and shape | best peer, µs | opk, µs | dynamic, µs |")
    print("|---|---|---|---|---|")
    for row, record in results:
        if any(
            mean_speed([(row, record)], "peer", field) > NOISE
            for field in ("opk", "opk_dynamic")
        ):
            print(
                f"| {row.id} | {row.dtype} {max(row.shapes, key=sum, default='')} "
                f"| {record.peer:.2f} | {record.opk:.2f} | {record.opk_dynamic:.2f} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the --output of run.py")
    parser.add_argument("folder", type=Path, help="where the plots go")
    arguments = parser.parse_args()
    records = {record.id: record for record in read_records(arguments.results)}
    rows = read_rows(Path(__file__).with_name("workloads.jsonl"))
    for row in rows:
        record = records.get(row.id)
        if not (record and record.is_sound and record.peer):
            parser.exit(1, f"error: {row.id} has no sound result with a peer\n")

    results = [(row, records[row.id]) for row in rows]
    streaming = [pair for pair in results if pair[0].op not in NOT_STREAMING]
    # Text stays text, and the same results give the same files.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opk", "font.size": 9})
    plot_ops(streaming, arguments.folder / "ops.svg")
    plot_layer_norm(results, arguments.folder / "layer_norm.svg")
    print_tables(results, streaming)


if __name__ == "__main__":
    main()
