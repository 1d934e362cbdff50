// RUN: hloc opt %s --batch-trips | FileCheck %s
// RUN: hloc run %s | FileCheck %s --check-prefix VALUE
// RUN: hloc run %s -O0 | FileCheck %s --check-prefix VALUE

// The counter runs 3, 5, ... 41, and the slices clamp at the table's end.
// CHECK: "stablehlo.gather"{{.*}} -> tensor<20x2xf64>
// CHECK: stablehlo.sqrt {{.*}} : tensor<20x2xf64>
// CHECK: stablehlo.while
// CHECK: stablehlo.dynamic_slice {{.*}} (tensor<20x2xf64>
// CHECK-NOT: stablehlo.sqrt
// VALUE: [218.0, 228.0]
func.func @main() -> tensor<2xf64> {
  %start = stablehlo.constant dense<3> : tensor<i32>
  %step = stablehlo.constant dense<2> : tensor<i32>
  %end = stablehlo.constant dense<42> : tensor<i32>
  %zeros = stablehlo.constant dense<0.0> : tensor<2xf64>
  %twos = stablehlo.constant dense<2.0> : tensor<2xf64>
  %numbers = stablehlo.iota dim = 0 : tensor<40xf64>
  %squares = stablehlo.multiply %numbers, %numbers : tensor<40xf64>
  %table = stablehlo.optimization_barrier %squares : tensor<40xf64>
  %divisors = stablehlo.optimization_barrier %twos : tensor<2xf64>
  %r:2 = stablehlo.while(%i = %start, %sum = %zeros) : tensor<i32>, tensor<2xf64>
  cond {
    %go = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %pair = stablehlo.dynamic_slice %table, %i, sizes = [2] : (tensor<40xf64>, tensor<i32>) -> tensor<2xf64>
    %root = stablehlo.sqrt %pair : tensor<2xf64>
    %half = stablehlo.divide %root, %divisors : tensor<2xf64>
    %more = stablehlo.add %sum, %half : tensor<2xf64>
    %next = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %next, %more : tensor<i32>, tensor<2xf64>
  }
  return %r#1 : tensor<2xf64>
}
