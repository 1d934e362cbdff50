// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.0e+30, -0.4, 1.0e-12, 3.5]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = "chlo.atan"(%in0) : (tensor<4xf32>) -> tensor<4xf32>
  %want0 = stablehlo.constant dense<[-1.5707964, -0.3805064, 1.0e-12, 1.2924967]> : tensor<4xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<4xf32>, tensor<4xf32>

  %x1 = stablehlo.constant dense<[-1.0e+30, -0.4, 1.0e-12, 3.5]> : tensor<4xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<4xf64>
  %r1 = "chlo.atan"(%in1) : (tensor<4xf64>) -> tensor<4xf64>
  %want1 = stablehlo.constant dense<[-1.5707963267948966, -0.3805063771123649, 1.0e-12, 1.2924966677897853]> : tensor<4xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<4xf64>, tensor<4xf64>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = "chlo.atan"(%in2) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(1.1265564, 0.70830333), (-1.1083964, 0.02494279), (-1.5398282, -0.34367222)]> : tensor<3xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 6 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
