// Wrong usage exits with 2.

// RUN: opk-run --help | FileCheck %s --check-prefix=HELP --implicit-check-not=schedule
// HELP: --bench
// HELP: --check
// HELP: --device=<value>
// HELP: --entry=<name>
// HELP: --explain
// HELP: --input=<value>
// HELP: --max-turns=<count>
// HELP: --output=<file.npy>

// RUN: %status opk-run | FileCheck %s -DCAUSE="positional argument"
// RUN: %status opk-run %s --no-such-flag | FileCheck %s -DCAUSE=--no-such-flag
// RUN: %status opk-run %s --device=tpu | FileCheck %s -DCAUSE=tpu
// RUN: %status opk-run %s --input | FileCheck %s -DCAUSE="requires a value"
// RUN: %status opk-run %s --max-turns=-1 | FileCheck %s -DCAUSE="--max-turns needs a count"
// RUN: %status opk-run %s --max-turns=many | FileCheck %s -DCAUSE=many
// RUN: %status opk-run %s --bench --device=emulator | FileCheck %s -DCAUSE="--bench needs a GPU"
// RUN: %status opk-run %s --output %t.npy --output %t.npy | FileCheck %s -DCAUSE="is given for two results"
// RUN: cp %s %t.mlir
// RUN: %status opk-run %t.mlir --output %t.mlir | FileCheck %s -DCAUSE="would overwrite the program"
// RUN: cp %s %t.opk
// RUN: %status opk-run %t.opk --check | FileCheck %s -DCAUSE="--check needs the .mlir program"
// CHECK: [[CAUSE]]
// CHECK: exit 2

func.func @nothing() {
  return
}
