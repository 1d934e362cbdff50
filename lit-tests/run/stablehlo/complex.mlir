// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y0 = stablehlo.constant dense<[-3.0, 0.5]> : tensor<2xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2xf32>, tensor<2xf32>
  %r0 = stablehlo.complex %in0#0, %in0#1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xcomplex<f32>>
  check.expect_eq_const %r0, dense<[(1.0, -3.0), (2.0, 0.5)]> : tensor<2xcomplex<f32>>
  return
}
