// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.0, -0.6, 1.0e-10, 0.999, 2.0]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = "chlo.atanh"(%in0) : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[0xFF800000, -0.69314724, 1.0e-10, 3.8002076, 0x7FC00000]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[-1.0, -0.6, 1.0e-10, 0.999, 2.0]> : tensor<5xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf64>
  %r1 = "chlo.atanh"(%in1) : (tensor<5xf64>) -> tensor<5xf64>
  %want1 = stablehlo.constant dense<[0xFFF0000000000000, -0.6931471805599453, 1.0e-10, 3.8002011672501994, 0x7FF8000000000000]> : tensor<5xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<5xf64>, tensor<5xf64>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = "chlo.atanh"(%in2) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(0.1858945, 0.9425141), (-0.54586375, 1.5294402), (-0.024865199, -1.2509115)]> : tensor<3xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 6 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
