"""Checks and times opk beside the memory limit, PyTorch eager and torch.compile."""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import report
from .ops import OPS, problem_of
from .session import TUNED, Session, Settings
from .workloads import BenchError, Row, read_rows, read_schedules

HERE = Path(__file__).resolve().parent.parent
ROOT = HERE.parent.parent


def parse_shard(text: str) -> slice:
    number, _, count = text.partition("/")
    if not (
        number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)
    ):
        raise argparse.ArgumentTypeError("expected I/N, with I from 1 to N")
    return slice(int(number) - 1, None, int(count))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        metavar="ROW",
        help="ids or ops, with wildcards (default: all)",
    )
    add("--workloads", type=Path, default=HERE / "workloads.jsonl", metavar="FILE")
    add("--output", type=Path, metavar="FILE", help="append a JSON line for each row")
    add(
        "--resume",
        action="store_true",
        help="keep the rows that --output has for this commit",
    )
    add(
        "--shard",
        type=parse_shard,
        default=slice(None),
        metavar="I/N",
        help="every N-th row, from the I-th",
    )
    add("--no-peers", action="store_true", help="time only opk and the limit")
    add(
        "--shift",
        action="store_const",
        const=1,
        default=0,
        help="put inputs one element off alignment",
    )
    add(
        "--tune",
        action="store_true",
        help="also time each row with the schedules that opk-tune finds",
    )
    add(
        "--schedules",
        type=Path,
        metavar="FILE",
        help="also time these: a JSON object from row id to a list of "
        "--schedule values; without ROW, only its rows run",
    )
    add(
        "--build",
        type=Path,
        default=ROOT / "build",
        metavar="DIR",
        help="holds bin/opk-compile and lib/libopk_runtime.so",
    )
    add("--arch", default="sm_90", help="the GPU's architecture (default: sm_90)")
    add("--commit", help="the commit to record (default: from git)")
    arguments = parser.parse_args()
    if arguments.resume and not arguments.output:
        parser.error("--resume needs --output")
    return arguments


def current_commit() -> str:
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def select_rows(rows: list[Row], patterns: list[str]) -> list[Row]:
    for pattern in patterns:
        if not any(row.matches(pattern) for row in rows):
            raise BenchError(f"no row matches {pattern}")
    rows = [row for row in rows if not patterns or any(map(row.matches, patterns))]
    if skipped := [row.op for row in rows if row.op not in OPS]:
        names = ", ".join(dict.fromkeys(skipped))
        print(f"Skipping {len(skipped)} rows whose ops opk lacks: {names}")
    rows = [row for row in rows if row.op in OPS]
    for row in rows:
        problem_of(row)  # Refuses a malformed row before any time is spent.
    return rows


def finished_records(path: Path, settings: Settings) -> dict[str, report.Record]:
    """The records that already hold all that this run would measure."""
    return {
        record.id: record
        for record in report.read_records(path)
        if (record.commit, record.shift) == (settings.commit, settings.shift)
        and record.is_sound
        and (record.peer is not None or not settings.peers)
        and (TUNED in record.schedules or not settings.tunes)
        and record.schedules.keys() >= set(settings.schedules.get(record.id, []))
    }


def run(arguments: argparse.Namespace) -> bool:
    """Returns whether every row was right and could be timed."""
    began = time.monotonic()
    rows = read_rows(arguments.workloads)
    settings = Settings(
        compiler=arguments.build.resolve() / "bin/opk-compile",
        library=arguments.build.resolve() / "lib/libopk_runtime.so",
        arch=arguments.arch,
        commit=arguments.commit or current_commit(),
        shift=arguments.shift,
        peers=not arguments.no_peers,
        tunes=arguments.tune,
        schedules=read_schedules(arguments.schedules, rows)
        if arguments.schedules
        else {},
    )
    rows = select_rows(rows, arguments.patterns or list(settings.schedules))[
        arguments.shard
    ]
    if not rows:
        raise BenchError("no row to run")
    records = finished_records(arguments.output, settings) if arguments.resume else {}
    pending = [row for row in rows if row.id not in records]

    with contextlib.ExitStack() as stack:
        session = None
        if pending:
            for path in (settings.compiler, settings.library):
                if not path.exists():
                    raise BenchError(f"{path} is missing: build it, or give --build")
            if arguments.output:
                arguments.output.touch()
            folder = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="opk-bench-"))
            )
            session = Session(settings, pending, folder)
            stack.callback(session.close)
            session.prepare()

        print(report.HEADER)
        for row in rows:
            if session and row in pending:
                records[row.id] = session.measure(row)
                if arguments.output:
                    report.append_record(arguments.output, records[row.id])
            print(report.format_record(row, records[row.id]))

    print(report.format_summary(rows, records))
    failed = sum(not records[row.id].is_sound for row in rows)
    print(f"{len(rows)} rows, {failed} failed, in {time.monotonic() - began:.0f} s")
    return failed == 0


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    try:
        return 0 if run(parse_arguments()) else 1
    except (BenchError, OSError, UnicodeError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
