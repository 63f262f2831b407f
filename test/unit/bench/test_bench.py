"""Tests the parts of the benchmark that need neither a GPU nor PyTorch."""

import itertools
import math
import random
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from opk_bench import report, shapes
from opk_bench.workloads import BenchError, Row, read_rows, read_schedules

WORKLOADS = Path(__file__).parents[3] / "tools/bench/workloads.jsonl"
LINE = '{"id": "a-1", "op": "a", "dtype": "f32", "shapes": [[2, 3]]}'


def record(name: str, opk: float | None) -> report.Record:
    return report.Record(name, "c", "d", 0, 1.0, limit=1.0, peer=2.0, opk=opk)


class FileTest(unittest.TestCase):
    def file(self, text: str) -> Path:
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "file"
        path.write_text(text, "utf-8", newline="")
        return path


class ShapesTest(unittest.TestCase):
    def test_broadcast(self) -> None:
        self.assertEqual(shapes.broadcast([[4, 1, 1], [0, 3], []]), [4, 0, 3])

    def test_tiling_pads_the_shorter_list(self) -> None:
        self.assertEqual(shapes.tiled([2, 3], [4, 1, 2]), [4, 2, 6])
        self.assertEqual(shapes.tiled([2, 3], [5]), [2, 15])

    def test_every_other_float_touches_every_sector(self) -> None:
        window = [slice(0, 2), slice(0, 800, 2)]
        self.assertEqual(shapes.sector_bytes([5, 800], window, 4), 2 * 800 * 4)

    def test_sectors_agree_with_enumeration(self) -> None:
        pick = random.Random(0).choice
        for _ in range(500):
            shape = [pick(range(1, 14)) for _ in range(pick([0, 1, 2]))]
            shape.insert(pick([0, len(shape)]), pick(range(1, 90)))
            bounds = [None, None, *range(-6, 7)]
            window = [
                slice(pick(bounds), pick(bounds), pick([1, 1, 2, 5, -1, -3]))
                for _ in shape
            ]
            itemsize = pick([1, 2, 4, 8])
            strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            indices = (range(n)[part] for n, part in zip(shape, window, strict=True))
            sectors = {
                sum(map(int.__mul__, index, strides)) * itemsize // 32
                for index in itertools.product(*indices)
            }
            self.assertEqual(
                shapes.sector_bytes(shape, window, itemsize),
                32 * len(sectors),
                (shape, window, itemsize),
            )


class WorkloadsTest(FileTest):
    def test_the_projects_rows(self) -> None:
        rows = read_rows(WORKLOADS)
        self.assertEqual(len(rows), 266)
        self.assertEqual(sum(row.op not in report.NOT_STREAMING for row in rows), 200)
        self.assertLessEqual(set(report.CORE_OPS), {row.op for row in rows})

    def test_a_file_as_an_editor_saves_it(self) -> None:
        rows = read_rows(self.file(f"\ufeff{LINE}\r\n\r\n"))
        self.assertEqual(rows, [Row("a-1", "a", "f32", [[2, 3]], {})])

    def test_a_bad_line_is_named(self) -> None:
        for line in ("{", "[]", '{"id": "b"}', LINE.replace("3", '"x"'), LINE):
            with self.subTest(line), self.assertRaisesRegex(BenchError, "file:2: "):
                read_rows(self.file(f"{LINE}\n{line}\n"))

    def test_schedules(self) -> None:
        rows = read_rows(self.file(LINE))
        self.assertEqual(
            read_schedules(self.file('{"a-1": ["s"]}'), rows), {"a-1": ["s"]}
        )
        for text, cause in (
            ("[]", "expected an object"),
            ('{"b": []}', "there is no row b"),
            ('{"a-1": "s"}', "needs a list of strings"),
        ):
            with self.subTest(text), self.assertRaisesRegex(BenchError, cause):
                read_schedules(self.file(text), rows)


class ReportTest(FileTest):
    def test_records_survive_a_killed_run(self) -> None:
        path = self.file("")
        report.append_record(path, record("a", 1.0))
        path.write_text(path.read_text() + '{"id": "cut')
        report.append_record(path, record("b", 2.0))
        self.assertEqual(
            report.read_records(path), [record("a", 1.0), record("b", 2.0)]
        )

    def test_an_error_or_a_slow_limit_kernel_spoils_a_record(self) -> None:
        sound = record("a", 1.0)
        self.assertTrue(sound.is_sound)
        self.assertFalse(replace(sound, errors={"opk": "wrong"}).is_sound)
        self.assertFalse(replace(sound, limit_over_copy=1.03).is_sound)
        self.assertFalse(replace(sound, limit_over_copy=None).is_sound)

    def means(self, **times: float | None) -> dict[str, list[str]]:
        """The summary's four figures by title, with one row for each op."""
        rows = [Row(op, op, "f32", [], {}) for op in times]
        records = {op: record(op, time) for op, time in times.items()}
        lines = report.format_summary(rows, records).splitlines()
        return {line[:94].split(": ")[1].strip(): line[94:].split() for line in lines}

    def test_the_groups_of_the_summary(self) -> None:
        means = self.means(prelu=1.0, lerp=4.0, fused_normalize=16.0, inverse=99.0)
        self.assertEqual(means["lerp"], ["0.250", "-", "0.500", "-"])
        self.assertEqual(means[", ".join(report.CORE_OPS)][0], "0.500")
        self.assertEqual(means["all streaming rows"][0], "0.250")
        self.assertEqual(means["the other rows, whose mark is the peer"][2], "0.020")

    def test_no_mean_leaves_a_failed_row_out(self) -> None:
        self.assertEqual(self.means(prelu=1.0, tile=None)["all streaming rows"][0], "-")


if __name__ == "__main__":
    unittest.main()
