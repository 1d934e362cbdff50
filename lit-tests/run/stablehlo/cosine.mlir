// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 1.0e+09]> : tensor<7xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<7xf32>
  %r0 = stablehlo.cosine %in0 : (tensor<7xf32>) -> tensor<7xf32>
  %want0 = stablehlo.constant dense<[-0.8011436, 0.9305076, 1.0, 0.9999995, 0.6967067, 0.5679242, 0.83788717]> : tensor<7xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 4 : tensor<7xf32>, tensor<7xf32>

  %x1 = stablehlo.constant dense<[-2.5, -0.375, 0.0, 0.001, 0.8, 7.25, 1000000000.0]> : tensor<7xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<7xf64>
  %r1 = stablehlo.cosine %in1 : (tensor<7xf64>) -> tensor<7xf64>
  %want1 = stablehlo.constant dense<[-0.8011436155469337, 0.9305076219123143, 1.0, 0.9999995000000417, 0.6967067093471654, 0.5679241732886948, 0.8378871813639024]> : tensor<7xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 4 : tensor<7xf64>, tensor<7xf64>

  %x2 = stablehlo.constant dense<[-0.375, 0.0, 0.0010004043579101562]> : tensor<3xf16>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xf16>
  %r2 = stablehlo.cosine %in2 : (tensor<3xf16>) -> tensor<3xf16>
  %want2 = stablehlo.constant dense<[0.9306640625, 1.0, 1.0]> : tensor<3xf16>
  check.expect_close %r2, %want2, max_ulp_difference = 1 : tensor<3xf16>, tensor<3xf16>

  %x3 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in3 = stablehlo.optimization_barrier %x3 : tensor<3xcomplex<f32>>
  %r3 = stablehlo.cosine %in3 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want3 = stablehlo.constant dense<[(1.6572479, -0.7680009), (-0.4194022, 0.1139584), (9.754683, -2.478462)]> : tensor<3xcomplex<f32>>
  check.expect_close %r3, %want3, max_ulp_difference = 8 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
