// RUN: hloc compile %s --shape 0=1..64x32 -o %t.o --print-ir-after lay-out-sizes 2>&1 | FileCheck %s --check-prefix LAYOUT
// RUN: hloc compile %s --shape 0=1..64x32 -o %t.o --print-ir-after limit-kernels 2>&1 | FileCheck %s --check-prefix LIMITS

// LAYOUT: @main(%arg0: tensor<64x32xf32> {{.*}}, %arg1: tensor<i64>)
// LAYOUT: "hloc.spread"
// LAYOUT: stablehlo.exponential
// LAYOUT: "hloc.compact"

// The rows stop at size 0, and the columns have no limit.
// LIMITS: stablehlo.exponential
// LIMITS: hloc.limits = [array<i64: 0, 1, 0, 1, 1>, array<i64>], hloc.sizes = array<i64: 0>

func.func @main(%x: tensor<?x32xf32>) -> tensor<?x32xf32> {
  %0 = stablehlo.exponential %x : tensor<?x32xf32>
  return %0 : tensor<?x32xf32>
}
