"""Compiles a function and one ten times as long, and compares what they cost."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

MAX_RATIO = 15


def apply(op: str, *operands: str, attributes: str = "") -> str:
    types = ", ".join("!x" for _ in operands)
    return f"opk.{op} {', '.join(operands)} {{{attributes}}} : ({types}) -> !x"


def maps(i: int, _count: int) -> str:
    """A chain that fuses into kernels of the largest size."""
    last = f"%{i - 1}"
    return [
        apply("add", last, "%y"),
        apply("gelu", last),
        apply("mul", last, "%x"),
        f"math.tanh {last} : !x",
    ][i % 4]


def norms(i: int, _count: int) -> str:
    """A chain whose reductions change direction, so that it has many kernels."""
    last = f"%{i - 1}"
    return [
        apply("softmax", last, attributes="axis = 0"),
        apply("rms_norm", last),
        apply("add", last, "%y"),
        apply("softmax", last),
    ][i % 4]


def wide(i: int, _count: int) -> str:
    """Half of all ops read one value."""
    if i % 2:
        return apply("rms_norm", "%0", attributes=f"epsilon = {i}.0")
    return apply("add", f"%{i - 1}", f"%{i - 2}")


def live(i: int, count: int) -> str:
    """The second half reads the first backwards, as a gradient does."""
    if i <= count // 2:
        return apply("softmax", f"%{i - 1}", attributes=f"axis = {i % 2}")
    return apply("add", f"%{i - 1}", f"%{count - i}")


SHAPES = {shape.__name__: shape for shape in (maps, norms, wide, live)}


def write_program(shape: Callable[[int, int], str], count: int, extents: str) -> str:
    first = apply("softmax", "%x", attributes="axis = 0")
    ops = [first] + [shape(i, count) for i in range(1, count + 1)]
    body = "".join(f"  %{i} = {op}\n" for i, op in enumerate(ops))
    return (
        f"!x = tensor<{extents}xf32>\n"
        f"func.func @f(%x: !x, %y: !x) -> !x {{\n{body}  return %{count} : !x\n}}\n"
    )


def measure(program: str) -> tuple[float, float]:
    """The seconds of CPU time, which load changes least, and the peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "f.mlir")
        source.write_text(program)
        process = subprocess.Popen(["opk-compile", source, "-o", f"{folder}/f.opk"])
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("the program does not compile")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("extents", help="such as 64x256 or ?x?")
    parser.add_argument("count", type=int, help="the ops of the shorter function")
    options = parser.parse_args()

    costs = []
    for count in (options.count, 10 * options.count):
        cost = measure(write_program(SHAPES[options.shape], count, options.extents))
        print(f"{options.shape}, {count} ops: {cost[0]:.1f} s, {cost[1]:.0f} MB")
        costs.append(cost)
    for name, short, long in zip(("time", "memory"), *costs, strict=True):
        if long > MAX_RATIO * short:
            sys.exit(f"ten times the ops take {long / short:.0f} times the {name}")


if __name__ == "__main__":
    main()
