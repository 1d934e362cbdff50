// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 1.0e+09]> : tensor<7xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<7xf32>
  %r0 = stablehlo.sine %in0 : (tensor<7xf32>) -> tensor<7xf32>
  %want0 = stablehlo.constant dense<[-0.5984721, -0.36627254, 0.0, 0.0009999999, 0.7173561, 0.8230809, 0.5458434]> : tensor<7xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<7xf32>, tensor<7xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 1000000000.0]> : tensor<7xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<7xf64>
  %r1 = stablehlo.sine %in1 : (tensor<7xf64>) -> tensor<7xf64>
  %want1 = stablehlo.constant dense<[-0.5984721441039565, -0.36627252908604757, 0.0, 0.0009999998333333417, 0.7173560908995228, 0.8230808790115055, 0.5458434494486996]> : tensor<7xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<7xf64>, tensor<7xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.sine %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[-0.3662109375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.sine %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(0.9053586, 1.4058162), (-0.91641057, -0.052153926), (-2.4907794, -9.706444)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
