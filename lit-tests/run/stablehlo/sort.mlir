// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[2, 7, 2, 5]> : tensor<4xi32>
  %y0 = stablehlo.constant dense<[(0.0, 1.0), (2.0, 0.0), (0.0, 3.0), (4.0, 0.0)]> : tensor<4xcomplex<f32>>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<4xi32>, tensor<4xcomplex<f32>>
  %r0:2 = "stablehlo.sort"(%in0#0, %in0#1) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>, %p: tensor<complex<f32>>, %q: tensor<complex<f32>>):
    %c = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }) {dimension = 0 : i64, is_stable = true} : (tensor<4xi32>, tensor<4xcomplex<f32>>) -> (tensor<4xi32>, tensor<4xcomplex<f32>>)
  check.expect_eq_const %r0#0, dense<[7, 5, 2, 2]> : tensor<4xi32>
  check.expect_eq_const %r0#1, dense<[(2.0, 0.0), (4.0, 0.0), (0.0, 1.0), (0.0, 3.0)]> : tensor<4xcomplex<f32>>
  return
}
