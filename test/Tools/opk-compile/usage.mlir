// Wrong usage exits with 2.

// RUN: opk-compile --help | FileCheck %s --check-prefix=HELP --implicit-check-not=schedule
// HELP: --arch=<sm_80,sm_90>
// HELP: --emit=<value>
// HELP: -o <file>
// HELP: --strip

// RUN: opk-compile --version | FileCheck %s --check-prefix=VERSION
// VERSION: opk-compile {{[0-9]+\.[0-9]+\.[0-9]+}}

// RUN: %status opk-compile | FileCheck %s -DCAUSE="positional argument"
// RUN: %status opk-compile %s %s | FileCheck %s -DCAUSE="Too many positional arguments"
// RUN: %status opk-compile %s --no-such-flag | FileCheck %s -DCAUSE=--no-such-flag
// RUN: %status opk-compile %s -o | FileCheck %s -DCAUSE="requires a value"
// RUN: %status opk-compile %s --emit=sass | FileCheck %s -DCAUSE=sass
// RUN: %status opk-compile %s --arch=sm_90,sm_70 \
// RUN:   | FileCheck %s -DCAUSE="unknown architecture 'sm_70'; choose from sm_75, sm_80"
// RUN: %status opk-compile %s --arch= | FileCheck %s -DCAUSE="unknown architecture ''"
// RUN: %status opk-compile %s --emit=cubin --arch=sm_80,sm_90 | FileCheck %s -DCAUSE="is for one architecture"
// RUN: %status opk-compile %s --emit=ptx --arch=sm_80,sm_90 | FileCheck %s -DCAUSE="is for one architecture"

// RUN: cp %s %t.mlir && ln -sf %t.mlir %t.link
// RUN: %status opk-compile %t.mlir -o %t.mlir | FileCheck %s -DCAUSE="would overwrite the program"
// RUN: %status opk-compile %t.mlir -o %t.link | FileCheck %s -DCAUSE="would overwrite the program"
// RUN: cmp %s %t.mlir

// CHECK: [[CAUSE]]
// CHECK: exit 2

func.func @nothing() {
  return
}
