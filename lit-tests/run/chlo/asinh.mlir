// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.0e+30, -0.4, 1.0e-12, 3.5]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = "chlo.asinh"(%in0) : (tensor<4xf32>) -> tensor<4xf32>
  %want0 = stablehlo.constant dense<[-69.7707, -0.39003533, 1.0e-12, 1.9657204]> : tensor<4xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<4xf32>, tensor<4xf32>

  %x1 = stablehlo.constant dense<[-1.0e+30, -0.4, 1.0e-12, 3.5]> : tensor<4xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<4xf64>
  %r1 = "chlo.asinh"(%in1) : (tensor<4xf64>) -> tensor<4xf64>
  %want1 = stablehlo.constant dense<[-69.77069997038132, -0.39003531977071526, 1.0e-12, 1.9657204716496515]> : tensor<4xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<4xf64>, tensor<4xf64>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = "chlo.asinh"(%in2) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(0.89889365, 1.0611857), (-1.4450319, 0.055860955), (-1.7668693, -1.4826795)]> : tensor<3xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 6 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
