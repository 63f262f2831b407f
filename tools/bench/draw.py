#!/usr/bin/env python3
"""Writes workloads that opk was not tuned on, as JSON lines. See --help."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from opk_bench.drawing import draw_algorithms, draw_streaming, one_wider
from opk_bench.workloads import read_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--seed", type=int, help="draw random rows")
    kind.add_argument(
        "--wider",
        type=Path,
        metavar="FILE",
        help="repeat these rows with one more element in the last dimension",
    )
    parser.add_argument("--streaming", type=int, default=200, metavar="ROWS")
    parser.add_argument("--algorithms", type=int, default=110, metavar="ROWS")
    arguments = parser.parse_args()
    if arguments.wider:
        rows = one_wider(read_rows(arguments.wider))
    else:
        rows = draw_streaming(arguments.seed, arguments.streaming)
        rows += draw_algorithms(arguments.seed, arguments.algorithms)
    for row in rows:
        print(json.dumps(asdict(row)))


if __name__ == "__main__":
    main()
