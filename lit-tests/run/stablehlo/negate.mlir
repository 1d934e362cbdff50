// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[1.5, 0xFF800000]> : tensor<2xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2xf32>
  %r0 = stablehlo.negate %in0 : (tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %r0, dense<[-1.5, 0x7F800000]> : tensor<2xf32>

  %x1 = stablehlo.constant dense<[0, 3]> : tensor<2xui8>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xui8>
  %r1 = stablehlo.negate %in1 : (tensor<2xui8>) -> tensor<2xui8>
  check.expect_eq_const %r1, dense<[0, 253]> : tensor<2xui8>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in2 = stablehlo.optimization_barrier %x2 : tensor<3xcomplex<f32>>
  %r2 = stablehlo.negate %in2 : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  check.expect_eq_const %r2, dense<[(-0.5, -1.25), (2.0, -0.125), (0.25, 3.0)]> : tensor<3xcomplex<f32>>
  return
}
