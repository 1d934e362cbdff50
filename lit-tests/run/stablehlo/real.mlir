// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3xcomplex<f32>>
  %r0 = stablehlo.real %in0 : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  check.expect_eq_const %r0, dense<[0.5, -2.0, -0.25]> : tensor<3xf32>

  %x1 = stablehlo.constant dense<[2.0]> : tensor<1xf32>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<1xf32>
  %r1 = stablehlo.real %in1 : (tensor<1xf32>) -> tensor<1xf32>
  check.expect_eq_const %r1, dense<[2.0]> : tensor<1xf32>
  return
}
