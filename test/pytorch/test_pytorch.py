"""Compares each op with PyTorch, on a GPU if there is one, and else on the emulator."""

import os
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import agreements
import differences
import opk
import torch
from opk_bench import check

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def compile_case(case):
    return opk.compile(case.program, strip=DEVICE.type == "cuda")


def launch(module, case):
    arguments = [x.detach().to(DEVICE).contiguous() for x in case.arguments]
    results = [
        torch.empty(expected.shape, dtype=dtype, device=DEVICE)
        for expected, dtype in zip(case.expected, case.types, strict=True)
    ]
    for result in results:
        check.bits(result).fill_(0x5A)
    module.main(*arguments, out=results)
    opk.check()
    return results


class Ops(unittest.TestCase):
    def run_cases(self, cases):
        """Compiles on every core, and runs each case as its module arrives."""
        cache = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.dict(os.environ, OPK_CACHE_DIR=cache))
        pool = self.enterContext(ThreadPoolExecutor(len(os.sched_getaffinity(0))))
        queue = [(case, pool.submit(compile_case, case)) for case in cases]
        self.assertTrue(queue)
        for case, module in queue:
            with self.subTest(case.statement):
                case.judge(launch(module.result(), case))

    def test_maps(self):
        self.run_cases(agreements.maps(DEVICE))

    def test_data_movement(self):
        self.run_cases(agreements.data_movement(DEVICE))

    def test_casts(self):
        self.run_cases(agreements.casts(DEVICE))

    def test_rearrangements(self):
        self.run_cases(agreements.rearrangements(DEVICE))

    def test_reductions(self):
        self.run_cases(agreements.reductions(DEVICE))

    def test_norms(self):
        self.run_cases(agreements.norms(DEVICE))

    def test_documented_differences(self):
        self.run_cases(difference.case for difference in differences.DIFFERENCES)
        for difference in differences.DIFFERENCES:
            with self.subTest(f"PyTorch's {difference.case.statement}"):
                self.assertFalse(difference.pytorch_agrees())
