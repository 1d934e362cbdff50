// RUN: hloc compile %s --target x86_64-linux-gnu --cpu znver3 --emit asm -o - | FileCheck %s --implicit-check-not=vmaskmov

// The epilogue keeps most sums where they lie. A masked store would take several times as long on this CPU.
// CHECK: vcmp
func.func @main(%x: tensor<64x64xf32>, %w: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<64x64xf32>
  %sums = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %y = stablehlo.maximum %sums, %zero : tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}
