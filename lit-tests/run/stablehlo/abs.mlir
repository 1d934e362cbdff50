// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.5, 0.0, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = stablehlo.abs %in0 : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[1.5, 0.0, 0x7F800000, 0x7F800000, 0x7FC00000]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 1 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[-128, -7, 9]> : tensor<3xi8>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<3xi8>
  %r1 = stablehlo.abs %in1 : (tensor<3xi8>) -> tensor<3xi8>
  check.expect_eq_const %r1, dense<[-128, 7, 9]> : tensor<3xi8>

  %x2 = stablehlo.constant dense<[(3.0, 4.0), (-5.0e+30, 1.2e+31), (0.0, 8.0e-30)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = stablehlo.abs %in2 : (tensor<3xcomplex<f32>>) -> tensor<3xf32>
  %want2 = stablehlo.constant dense<[5.0, 1.3e+31, 8.0e-30]> : tensor<3xf32>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf32>, tensor<3xf32>
  return
}
