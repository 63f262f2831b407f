// A tuning file that would have no effect is refused, and nothing is written.

// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: opk-compile --version | sed -n 's|^opk-compile \(.*\)|s/RELEASE/\1/|p' > release.sed
// RUN: sed -i -f release.sed other.json cut.json f.json
// DEFINE: %{refuse} = not opk-compile p.mlir 2>&1

// RUN: %{refuse} --tuning=none.json | FileCheck %s --check-prefix=MISSING
// MISSING: error: {{.*}}none.json
// RUN: %{refuse} --tuning=p.mlir | FileCheck %s --check-prefix=TEXT
// TEXT: error: p.mlir is not a tuning file
// RUN: %{refuse} --tuning=other.json | FileCheck %s --check-prefix=OTHER
// OTHER: error: other.json is not a tuning file: opk-tune did not write it
// RUN: %{refuse} --tuning=old.json | FileCheck %s --check-prefix=OLD
// OLD: error: old.json is stale: it is from opk 0.0.0, and this is opk {{.*}}; run opk-tune again
// RUN: %{refuse} --tuning=cut.json | FileCheck %s --check-prefix=CUT
// CUT: error: cut.json is damaged: missing value at (root).functions
// RUN: %{refuse} --tuning=f.json --arch=sm_80 | FileCheck %s --check-prefix=GPU
// GPU: error: f.json is for another GPU: it was tuned on NVIDIA H200, which is sm_90
// RUN: %{refuse} --tuning=f.json | FileCheck %s --check-prefix=CHANGED
// CHANGED: error: f.json is stale: @f has changed since it was tuned; run opk-tune again
// RUN: sed 's/"f"/"g"/' f.json > g.json
// RUN: %{refuse} --tuning=g.json | FileCheck %s --check-prefix=PROGRAM
// PROGRAM: error: g.json is for another program
// RUN: test ! -e p.opk

// RUN: not env CUDA_VISIBLE_DEVICES= opk-tune p.mlir --input 8xf32 2>&1 | FileCheck %s --check-prefix=NO-GPU
// NO-GPU: opk-tune: error: tuning needs a GPU
// RUN: test ! -e p.tuning.json

//--- p.mlir
func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.exp %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
//--- other.json
{"opk": "RELEASE"}
//--- old.json
{"format": "opk-tuning", "opk": "0.0.0"}
//--- cut.json
{"format": "opk-tuning", "opk": "RELEASE", "gpu": "NVIDIA H200", "architecture": 90}
//--- f.json
{"format": "opk-tuning", "opk": "RELEASE", "gpu": "NVIDIA H200", "architecture": 90,
 "functions": {"f": {"digest": "0", "kernels": []}}}
