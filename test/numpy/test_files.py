"""Files as people save them give the clean file's result, or a clear refusal."""

import os
import pickle
import subprocess
import tempfile
import unittest
from pathlib import Path

try:
    import numpy as np
except ImportError:
    raise unittest.SkipTest("NumPy is not installed") from None

TOOLS = Path(os.environ.get("OPK_BUILD", "build")) / "bin"
PROGRAM = """\
// Négation, 取反.
func.func @f(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %y = arith.negf %x : tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}
"""
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def run(tool, *arguments):
    command = [TOOLS / tool, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class Files(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(
            tempfile.TemporaryDirectory(prefix="mes données 数据 ")
        )
        self.program, self.module, self.x, self.y = (
            Path(folder, name) for name in ("ß 1.mlir", "ß 1.opk", "é.npy", "ü %d.npy")
        )
        self.program.write_text(PROGRAM, encoding="utf-8")
        self.assertEqual(run("opk-compile", self.program, "-o", self.module).stderr, "")
        np.save(self.x, X)

    def call(self, program):
        self.y.unlink(missing_ok=True)
        return run("opk-run", program, "--input", self.x, "--output", self.y)

    def assert_right(self, program):
        outcome = self.call(program)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        np.testing.assert_array_equal(np.load(self.y), -X, strict=True)

    def assert_refused(self, program, cause):
        outcome = self.call(program)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn(cause, outcome.stderr)
        self.assertFalse(self.y.exists())

    def test_arrays_in_any_order_and_version(self):
        for version in (1, 2, 3):
            for order, dtype in (
                ("C", "<f4"),
                ("F", "<f4"),
                ("C", ">f4"),
                ("F", ">f4"),
            ):
                with self.subTest(version=version, order=order, dtype=dtype):
                    with self.x.open("wb") as file:
                        array = X.astype(dtype, order=order)
                        np.lib.format.write_array(file, array, (version, 0))
                    self.assert_right(self.module)

    def test_other_files_are_named(self):
        cases = [
            ("zip archive", lambda file: np.savez(file, X)),
            ("zip archive", lambda file: np.savez_compressed(file, X)),
            ("is a pickle", lambda file: pickle.dump(X, file)),
            ("pickled Python objects", lambda file: np.save(file, X.astype(object))),
            (
                "holds float64, but f32 needs",
                lambda file: np.save(file, X.astype(float)),
            ),
            ("of type '<c8'", lambda file: np.save(file, X.astype(np.complex64))),
            ("has rank 1", lambda file: np.save(file, X.ravel())),
            ("more data after", lambda file: [np.save(file, X) for _ in range(2)]),
            ("not a .npy file", lambda file: np.savetxt(file, X[0])),
        ]
        for cause, save in cases:
            with self.subTest(cause):
                with self.x.open("wb") as file:
                    save(file)
                self.assert_refused(self.module, cause)

    def test_programs_from_any_editor(self):
        clean = run("opk-opt", self.program).stdout
        self.assertIn("arith.negf", clean)
        for encoding, newline in (("utf-8-sig", "\r\n"), ("latin-1", "\r")):
            with self.subTest(encoding):
                self.program.write_text(PROGRAM, encoding, "replace", newline)
                self.assert_right(self.program)
                self.assertEqual(run("opk-opt", self.program).stdout, clean)

    def test_wide_text_is_named(self):
        for encoding, cause in (("utf-16", "UTF-16"), ("utf-16-le", "NUL bytes")):
            with self.subTest(encoding):
                self.program.write_text(PROGRAM, encoding)
                self.assert_refused(self.program, cause)

    def test_a_module_is_no_program(self):
        outcome = run("opk-compile", self.module, "-o", self.y)
        self.assertIn("is a compiled module", outcome.stderr)
