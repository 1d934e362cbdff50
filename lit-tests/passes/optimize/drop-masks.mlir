// RUN: hloc compile %s --shape 0=1..64 -o %t.o --print-ir-after lay-out-sizes 2>&1 | FileCheck %s --check-prefix BEFORE
// RUN: hloc compile %s --shape 0=1..64 -o %t.o --print-ir-after drop-masks 2>&1 | FileCheck %s --check-prefix AFTER

// The padding after the array is filled in by a mask, which a slice of the live part makes idle.
// BEFORE: stablehlo.select
// AFTER: stablehlo.exponential
// AFTER-NOT: stablehlo.select
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %fill = stablehlo.constant dense<1.0> : tensor<f32>
  %0 = stablehlo.exponential %x : tensor<?xf32>
  %1 = stablehlo.pad %0, %fill, low = [0], high = [2], interior = [0] : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %2 = stablehlo.pad %1, %fill, low = [0], high = [-2], interior = [0] : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  return %2 : tensor<?xf32>
}
