// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<6xf32>
  %r0 = stablehlo.exp2 %in0 : (tensor<6xf32>) -> tensor<6xf32>
  %want0 = stablehlo.constant dense<[0.17677669, 0.7711054, 1.0, 1.0006934, 1.7411011, 152.2185]> : tensor<6xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<6xf32>, tensor<6xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25]> : tensor<6xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<6xf64>
  %r1 = stablehlo.exp2 %in1 : (tensor<6xf64>) -> tensor<6xf64>
  %want1 = stablehlo.constant dense<[0.1767766952966369, 0.7711054127039704, 1.0, 1.0006933874625807, 1.7411011265922482, 152.2185107203483]> : tensor<6xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<6xf64>, tensor<6xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.exp2 %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[0.77099609375, 1.0, 1.0009765625]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.exp2 %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(0.91577125, 1.0776656), (0.2490622, 0.021633757), (-0.40951186, -0.7344432)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
