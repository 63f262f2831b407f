// A sum for each channel of an image loops over runs that hold no whole vectors. It
// must neither divide in 64 bits nor spill.

// RUN: opk-compile %s --emit=ptx -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX --input-file=%t.ptx --implicit-check-not=mul.hi.u64
// RUN: %ptxas -arch=sm_90 -v %t.ptx -o %t.cubin 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='{{[1-9][0-9]*}} bytes stack frame'

// PTX: .entry opk_reduce_sum
// PTX: .entry opk_prelu_grad
// CHECK: 0 bytes stack frame

func.func @sums(%x: tensor<256x512x49xf32>) -> tensor<512xf32> {
  %y = opk.reduce_sum %x {axes = [0, 2]} : (tensor<256x512x49xf32>) -> tensor<512xf32>
  return %y : tensor<512xf32>
}

!image = tensor<96x64x921xf16>
func.func @slopes(%x: !image, %alpha: tensor<64xf16>, %dy: !image) -> (!image, tensor<64xf16>) {
  %dx, %dalpha = opk.prelu_grad %x, %alpha, %dy {axis = 1}
      : (!image, tensor<64xf16>, !image) -> (!image, tensor<64xf16>)
  return %dx, %dalpha : !image, tensor<64xf16>
}
