// RUN: hloc opt %s --pack-scalars | FileCheck %s
// RUN: hloc run %s | FileCheck %s --check-prefix VALUE

// The last call needs the first, so it stays apart.
// CHECK: stablehlo.exp2 {{.*}} : tensor<4xf64>
// CHECK: stablehlo.exp2 {{.*}} : tensor<f64>
// CHECK-NOT: stablehlo.exp2
// VALUE: result 0: {{.*}} = 64.0
// VALUE: result 1: {{.*}} = 512.0
// VALUE: result 2: {{.*}} = 0.125
// VALUE: result 3: {{.*}} = 256.0
func.func @main() -> (tensor<f64>, tensor<f64>, tensor<f64>, tensor<f64>) {
  %three = stablehlo.constant dense<3.0> : tensor<f64>
  %x = stablehlo.optimization_barrier %three : tensor<f64>
  %a = stablehlo.exp2 %x : tensor<f64>
  %twice = stablehlo.add %x, %x : tensor<f64>
  %b = stablehlo.exp2 %twice : tensor<f64>
  %thrice = stablehlo.add %twice, %x : tensor<f64>
  %c = stablehlo.exp2 %thrice : tensor<f64>
  %minus = stablehlo.negate %x : tensor<f64>
  %d = stablehlo.exp2 %minus : tensor<f64>
  %e = stablehlo.exp2 %a : tensor<f64>
  return %b, %c, %d, %e : tensor<f64>, tensor<f64>, tensor<f64>, tensor<f64>
}
