// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[0.5, 1.0, 1.001, 7.0, 3.0e+38]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = "chlo.acosh"(%in0) : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[0x7FC00000, 0.0, 0.04471868, 2.633916, 89.28999]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[0.5, 1.0, 1.001, 7.0, 3.0e+38]> : tensor<5xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf64>
  %r1 = "chlo.acosh"(%in1) : (tensor<5xf64>) -> tensor<5xf64>
  %want1 = stablehlo.constant dense<[0x7FF8000000000000, 0.0, 0.04471763360830684, 2.6339157938496336, 89.2899930030018]> : tensor<5xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<5xf64>, tensor<5xf64>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = "chlo.acosh"(%in2) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(1.0855765, 1.262815), (1.3199507, 3.0696106), (1.8214042, -1.6497136)]> : tensor<3xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 6 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
