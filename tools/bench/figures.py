#!/usr/bin/env python3
"""Draws the plots of a run with peers, and prints its tables as Markdown."""

import argparse
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
from model_bench.results import Comparison, Result, by_group, compare
from model_bench.tables import format_markdown
from opk_bench.report import NOT_STREAMING, Record, read_lines, read_records
from opk_bench.workloads import BenchError, Row, read_rows

Results = Sequence[tuple[Row, Record]]

# A field of a record, its name in a legend, and its colour.
SERIES = (
    ("opk", "opk", "#0b5cad"),
    ("opk_dynamic", "opk, dynamic shapes", "#7db7e8"),
    ("compiled", "torch.compile", "#e08a1e"),
    ("eager", "PyTorch eager", "#8a8a8a"),
)
# The same for the peers of layers and models.
PEER_SERIES = (
    ("opk", "opk", "#0b5cad"),
    ("inductor", "torch.compile", "#e08a1e"),
    ("liger", "Liger", "#3f9b5a"),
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


def plot_models(comparisons: Sequence[Comparison], path: Path) -> None:
    groups = by_group(comparisons)
    panels = {name: groups[name] for name in ("models", "layers") if name in groups}
    heights = [len(group) for group in panels.values()]
    figure, grid = plt.subplots(
        len(panels),
        figsize=(7.5, 1.5 + 0.2 * sum(heights)),
        height_ratios=heights,
        sharex=True,
        squeeze=False,
        layout="constrained",
    )
    for axes, (title, group) in zip(grid.flat, panels.items(), strict=True):
        for peer, label, colour in PEER_SERIES:
            speeds = [c.gain("inductor", peer=peer) or math.nan for c in group]
            order = 3 if peer == "opk" else 2
            axes.scatter(
                speeds, range(len(group)), color=colour, label=label, zorder=order
            )
        axes.set_yticks(range(len(group)), [c.title for c in group])
        axes.set(title=title, ylim=(len(group) - 0.5, -0.5))
        axes.grid(color="#e6e6e6")
    axes.set_xlim(left=0)
    axes.set_xlabel(
        "speed between products, attention and convolutions, over torch.compile's"
    )
    figure.legend(
        handles=list(axes.collections),
        loc="outside upper center",
        ncols=len(PEER_SERIES),
        frameon=False,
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


def present_ops(path: Path, folder: Path) -> None:
    records = {record.id: record for record in read_records(path)}
    rows = read_rows(Path(__file__).with_name("workloads.jsonl"))
    for row in rows:
        record = records.get(row.id)
        if not (record and record.is_sound and record.peer):
            raise BenchError(f"{row.id} has no sound result with a peer")

    results = [(row, records[row.id]) for row in rows]
    streaming = [pair for pair in results if pair[0].op not in NOT_STREAMING]
    plot_ops(streaming, folder / "ops.svg")
    plot_layer_norm(results, folder / "layer_norm.svg")
    print_tables(results, streaming)


def present_models(results: Sequence[Result], folder: Path) -> None:
    comparisons = sorted(compare(results), key=lambda comparison: comparison.title)
    for comparison in comparisons:
        if comparison.failures("opk") or not comparison.gain("inductor"):
            raise BenchError(f"{comparison.title} has no sound result beside Inductor")
    if any(result.variant == "static" for result in results):
        plot_models(comparisons, folder / "models.svg")
    print(format_markdown(comparisons))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", type=Path, help="the --output of run.py or models.py"
    )
    parser.add_argument("folder", type=Path, help="where the plots go")
    arguments = parser.parse_args()
    # Text stays text, and the same results give the same files.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opk", "font.size": 9})
    try:
        if results := read_lines(arguments.results, Result):
            present_models(results, arguments.folder)
        else:
            present_ops(arguments.results, arguments.folder)
    except BenchError as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
