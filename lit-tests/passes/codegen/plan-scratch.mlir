// RUN: hloc opt %s --split-input-file --fuse-loops --emit-kernels --insert-copies --plan-scratch | FileCheck %s

// The exponentials are computed in the output and divided there, so only the sum needs scratch.
// CHECK: hloc.scratch_bytes = 64
// CHECK: hloc.places = [{offset = 0 : i64, output = 0 : i64}, {scratch = 0 : i64}]
// CHECK: hloc.places = [{offset = 0 : i64, output = 0 : i64}]
func.func @main(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %e = stablehlo.exponential %x : tensor<1000xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<1000xf32>, tensor<f32>) -> tensor<f32>
  %b = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<f32>) -> tensor<1000xf32>
  %r = stablehlo.divide %e, %b : tensor<1000xf32>
  return %r : tensor<1000xf32>
}

// -----

// An output that may be its input's buffer is written only once the input has been read.
// CHECK: hloc.scratch_bytes = 64
// CHECK: "hloc.launch"(%arg0) {{.*}} hloc.places = [{scratch = 0 : i64}]
// CHECK: "hloc.copy"{{.*}} output = 0
module attributes {hloc.aliases = array<i64: 0, 0>} {
  func.func @main(%x: tensor<16xf32>) -> tensor<16xf32> {
    %r = stablehlo.reverse %x, dims = [0] : tensor<16xf32>
    return %r : tensor<16xf32>
  }
}
