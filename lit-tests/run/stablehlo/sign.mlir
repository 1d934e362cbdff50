// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-3.0, 0.0, 0x7FC00000, 0x7F800000]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = stablehlo.sign %in0 : (tensor<4xf32>) -> tensor<4xf32>
  check.expect_eq_const %r0, dense<[-1.0, 0.0, 0x7FC00000, 1.0]> : tensor<4xf32>

  %x1 = stablehlo.constant dense<[-4, 0, 9]> : tensor<3xi32>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<3xi32>
  %r1 = stablehlo.sign %in1 : (tensor<3xi32>) -> tensor<3xi32>
  check.expect_eq_const %r1, dense<[-1, 0, 1]> : tensor<3xi32>

  %x2 = stablehlo.constant dense<[(3.0, -4.0), (0.0, 0.0)]> : tensor<2xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<2xcomplex<f32>>
  %r2 = stablehlo.sign %in2 : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(0.6, -0.8), (0.0, 0.0)]> : tensor<2xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>
  return
}
