// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-89.0, -0.4, 0.0, 3.5]> : tensor<4xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<4xf32>
  %r0 = "chlo.cosh"(%in0) : (tensor<4xf32>) -> tensor<4xf32>
  %want0 = stablehlo.constant dense<[2.2448064e+38, 1.0810723, 1.0, 16.572824]> : tensor<4xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<4xf32>, tensor<4xf32>

  %x1 = stablehlo.constant dense<[-89.0, -0.4, 0.0, 3.5]> : tensor<4xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<4xf64>
  %r1 = "chlo.cosh"(%in1) : (tensor<4xf64>) -> tensor<4xf64>
  %want1 = stablehlo.constant dense<[2.2448064095871728e+38, 1.081072371838455, 1.0, 16.572824671057315]> : tensor<4xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<4xf64>, tensor<4xf64>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = "chlo.cosh"(%in2) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(0.3555657, 0.49451143), (3.7328417, -0.45217785), (-1.0210912, 0.03564865)]> : tensor<3xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 6 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
