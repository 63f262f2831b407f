"""A row's results, as a JSON line and as a line of the table."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .workloads import Row

T = TypeVar("T")

# The limit kernel may take this much of the time of the driver's own copy.
MAX_LIMIT_OVER_COPY = 1.02

# The table has the best of a row's schedules, and the JSON line all of them.
SHOWN_SCHEDULES = 5

# The plain maps and row reductions, which have a mean of their own.
CORE_OPS = ("prelu", "lerp", "gelu_grad", "logsumexp", "layer_norm")
# The ops whose time is not set by the bytes that they move.
NOT_STREAMING = (
    *("kthvalue", "sort", "top_k", "sample", "inverse", "matrix_rank", "while"),
    *("gather_along", "gather_nd", "scatter", "scatter_along", "scatter_nd"),
)

HEADER = (
    f"{'':94}{'of limit':>12}{'x peer':>12}\n"
    f"{'times in us':49}{'limit':>9}{'eager':>9}{'compile':>9}{'opk':>9}{'dynamic':>9}"
    f"{'opk':>6}{'dyn':>6}{'opk':>6}{'dyn':>6}"
)


@dataclass
class Record:
    """Times are in microseconds, and None where they failed or were not taken."""

    id: str
    commit: str
    device: str
    shift: int
    limit_over_copy: float | None
    limit: float | None = None
    peer: float | None = None
    opk: float | None = None
    opk_dynamic: float | None = None
    eager: float | None = None
    compiled: float | None = None
    # The peers that could not be captured, and were timed in a plain loop.
    looped: list[str] = field(default_factory=list)
    schedules: dict[str, float | None] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def is_sound(self) -> bool:
        return not self.errors and is_calibrated(self.limit_over_copy)

    def ratios(self) -> list[float | None]:
        """Speed over the limit's and over the peer's, static and then dynamic."""
        return [
            ratio(base, own)
            for base in (self.limit, self.peer)
            for own in (self.opk, self.opk_dynamic)
        ]


def is_calibrated(limit_over_copy: float | None) -> bool:
    return limit_over_copy is not None and limit_over_copy <= MAX_LIMIT_OVER_COPY


def append_record(path: Path, record: Any) -> None:
    """Appends a dataclass. Begins a new line if a killed run left half of one."""
    is_cut = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("a") as file:
        file.write("\n" * is_cut + json.dumps(asdict(record)) + "\n")


def read_records(path: Path) -> list[Record]:
    return read_lines(path, Record)


def read_lines(path: Path, kind: Callable[..., T]) -> list[T]:
    """Passes over lines that are not whole records."""
    records = []
    for line in path.read_text().splitlines() if path.exists() else []:
        try:
            records.append(kind(**json.loads(line)))
        except (ValueError, TypeError):
            continue
    return records


def ratio(base: float | None, own: float | None) -> float | None:
    return base / own if base and own else None


def cell(value: float | None, width: int, digits: int = 2) -> str:
    return "-".rjust(width) if value is None else f"{value:{width}.{digits}f}"


def summarize(message: str) -> str:
    """The start of a message. The JSON line has all of it."""
    return " ".join(message.split())[:300]


def format_record(row: Row, record: Record) -> str:
    shape = "x".join(map(str, max(row.shapes, key=sum, default=[])))
    times = (
        record.limit,
        record.eager,
        record.compiled,
        record.opk,
        record.opk_dynamic,
    )
    lines = [
        f"{row.id:28}{row.dtype:>4} {shape:16}"
        + "".join(cell(time, 9) for time in times)
        + "".join(cell(value, 6) for value in record.ratios())
        + "".join(f" ({name} in a loop)" for name in record.looped)
    ]
    lines += [
        f"  {cell(time, 9)}{cell(ratio(record.limit, time), 7, 3)} of limit"
        f"{cell(ratio(record.opk, time), 7, 3)} x default  {schedule}"
        for time, schedule in sorted(
            (time, schedule) for schedule, time in record.schedules.items() if time
        )[:SHOWN_SCHEDULES]
    ]
    lines += [
        f"  FAILED {what}: {summarize(why)}" for what, why in record.errors.items()
    ]
    return "\n".join(lines)


def format_means(title: str, records: Sequence[Record]) -> str:
    """Geometric means. One that would leave a row out is not given."""
    means = []
    for column in zip(*(record.ratios() for record in records), strict=True):
        values = [value for value in column if value is not None]
        means.append(
            statistics.geometric_mean(values) if len(values) == len(column) else None
        )
    label = f"geometric mean of {len(records)}: {title}"
    return f"{label:94}" + "".join(cell(mean, 6, 3) for mean in means)


def format_summary(rows: Sequence[Row], records: dict[str, Record]) -> str:
    groups = {row.op: [other for other in rows if other.op == row.op] for row in rows}
    groups[", ".join(CORE_OPS)] = [row for row in rows if row.op in CORE_OPS]
    groups["all streaming rows"] = [row for row in rows if row.op not in NOT_STREAMING]
    groups["the other rows, whose mark is the peer"] = [
        row for row in rows if row.op in NOT_STREAMING
    ]
    return "\n".join(
        format_means(title, [records[row.id] for row in group])
        for title, group in groups.items()
        if group
    )
