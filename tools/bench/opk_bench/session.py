"""One run of the benchmark: compile everything at once, then time row by row."""

import contextlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from . import limit, measure
from .build import Builder, core_count
from .ops import problem_of
from .report import MAX_LIMIT_OVER_COPY, Record, is_calibrated, summarize
from .worker import Worker
from .workloads import BenchError, Row

Value = TypeVar("Value")

# What stands for a schedule in the record of a tuned module.
TUNED = "tuned"
OPK_TIMEOUT_SECONDS = 30
PEER_TIMEOUT_SECONDS = 300
# Each worker's context takes about half a gigabyte of the card.
MAX_PEER_WORKERS = 16


@dataclass(frozen=True)
class Settings:
    compiler: Path
    library: Path
    arch: str
    commit: str
    shift: int
    peers: bool
    tunes: bool
    schedules: dict[str, list[str]]


def attempt(record: Record, what: str, task: Callable[[], Value]) -> Value | None:
    try:
        return task()
    except BenchError as error:
        record.errors[what] = str(error)
        return None


class Session:
    """One worker times opk and the limit. Others each own a few rows' peers.

    Once all is compiled, only one of them uses the GPU at a time.
    """

    def __init__(self, settings: Settings, rows: Sequence[Row], folder: Path) -> None:
        self.settings = settings
        self.rows = rows
        self.schedules = {row.id: [*settings.schedules.get(row.id, [])] for row in rows}
        self.builder = Builder(settings.compiler, settings.arch, folder)
        self.worker = Worker(OPK_TIMEOUT_SECONDS)
        count = min(core_count(), MAX_PEER_WORKERS, len(rows)) if settings.peers else 0
        self.peer_workers = [Worker(PEER_TIMEOUT_SECONDS) for _ in range(count)]
        # These come from `prepare`.
        self.device = ""
        self.cubin = Path()
        self.limit_over_copy: float | None = None

    def prepare(self) -> None:
        began = time.monotonic()
        self.compile()
        seconds = time.monotonic() - began
        print(
            f"{self.device}, commit {self.settings.commit}; compiled in {seconds:.0f} s"
        )
        self.limit_over_copy = self.calibrate()

    def measure(self, row: Row) -> Record:
        settings = self.settings
        record = Record(
            row.id, settings.commit, self.device, settings.shift, self.limit_over_copy
        )
        self.time_opk(row, record)
        if self.peer_workers:
            owner = self.rows.index(row) % len(self.peer_workers)
            self.time_peers(row, record, self.peer_workers[owner])
        return record

    def close(self) -> None:
        for worker in (self.worker, *self.peer_workers):
            worker.stop()

    def module(
        self, row: Row, dynamic: bool = False, schedule: str | None = None
    ) -> Future[Path]:
        flags = [] if schedule is None else [f"--schedule={schedule}"]
        return self.builder.module(problem_of(row).program(dynamic), *flags)

    def compile(self) -> None:
        device = self.worker.submit(measure.device_name)
        stride = len(self.peer_workers)
        peers = [
            worker.submit(
                measure.compile_peers, self.rows[first::stride], self.settings.shift
            )
            for first, worker in enumerate(self.peer_workers)
        ]
        cubin = self.builder.limit_kernel()
        for row in self.rows:  # The slowest go first.
            self.module(row, dynamic=True)
        for row in self.rows:
            for schedule in (None, *self.schedules[row.id]):
                self.module(row, schedule=schedule)
        self.builder.finish()
        for wait in peers:
            # A worker that is lost here compiles when its rows come.
            with contextlib.suppress(BenchError):
                wait()
        try:
            self.device = device()
        except BenchError as error:
            raise BenchError(f"cannot use a GPU: {error}") from None
        self.cubin = cubin.result()

    def calibrate(self) -> float | None:
        try:
            value = self.worker.submit(limit.compare_with_copy, self.cubin)()
        except BenchError as error:
            print(f"FAILED to check the limit kernel: {summarize(str(error))}")
            return None
        verdict = (
            ""
            if is_calibrated(value)
            else f": FAILED, as that is above {MAX_LIMIT_OVER_COPY}"
        )
        print(
            f"At 1 GiB the limit kernel takes {value:.3f} "
            f"of the time of the driver's copy{verdict}"
        )
        return value

    def time_opk(self, row: Row, record: Record) -> None:
        settings, problem = self.settings, problem_of(row)

        def time_module(
            what: str, module: Callable[[], Path], dynamic: bool = False
        ) -> float | None:
            return attempt(
                record,
                what,
                lambda: self.worker.submit(
                    measure.time_opk,
                    row,
                    settings.shift,
                    settings.library,
                    module(),
                    dynamic,
                )(),
            )

        record.opk = time_module("opk", self.module(row).result)
        record.opk_dynamic = time_module(
            "opk_dynamic", self.module(row, dynamic=True).result, dynamic=True
        )
        for schedule in self.schedules[row.id]:
            record.schedules[schedule] = time_module(
                f"schedule {schedule}", self.module(row, schedule=schedule).result
            )
        if settings.tunes:
            program = problem.program(dynamic=False)
            specs = (problem.inputs | problem.shape_only).values()
            tensors = ["x".join(map(str, [*spec.shape, spec.dtype])) for spec in specs]
            record.schedules[TUNED] = time_module(
                TUNED, lambda: self.builder.tuned_module(program, tensors)
            )
        traffic = problem.read_bytes, problem.written_bytes
        record.limit = attempt(
            record, "limit", self.worker.submit(limit.time_limit, self.cubin, *traffic)
        )
        attempt(record, "release", self.worker.submit(measure.release_memory))

    def time_peers(self, row: Row, record: Record, worker: Worker) -> None:
        def time_peer(what: str, compiled: bool) -> float | None:
            result = attempt(
                record,
                what,
                worker.submit(measure.time_peer, row, self.settings.shift, compiled),
            )
            if result and not result.captured:
                record.looped.append(what)
            return result.microseconds if result else None

        record.eager = time_peer("eager", compiled=False)
        record.compiled = time_peer("compiled", compiled=True)
        if record.eager and record.compiled:
            record.peer = min(record.eager, record.compiled)
        attempt(record, "release", worker.submit(measure.release_memory))
