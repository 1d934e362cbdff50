// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[-1.0, -0.6, 1.0e-10, 0.999, 2.0]> : tensor<5xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<5xf32>
  %r0 = "chlo.acos"(%in0) : (tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[3.1415927, 2.2142975, 1.5707964, 0.0447248, 0x7FC00000]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 3 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[-1.0, -0.6, 1.0e-10, 0.999, 2.0]> : tensor<5xf64>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<5xf64>
  %r1 = "chlo.acos"(%in1) : (tensor<5xf64>) -> tensor<5xf64>
  %want1 = stablehlo.constant dense<[3.141592653589793, 2.214297435588181, 1.5707963266948965, 0.044725087168733454, 0x7FF8000000000000]> : tensor<5xf64>
  check.expect_close %r1, %want1, max_ulp_difference = 3 : tensor<5xf64>, tensor<5xf64>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = "chlo.acos"(%in2) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %want2 = stablehlo.constant dense<[(1.262815, -1.0855765), (3.0696106, -1.3199507), (1.6497136, 1.8214042)]> : tensor<3xcomplex<f32>>
  check.expect_close %r2, %want2, max_ulp_difference = 6 : tensor<3xcomplex<f32>>, tensor<3xcomplex<f32>>
  return
}
