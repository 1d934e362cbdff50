// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0)]> : tensor<3xcomplex<f32>>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<3xcomplex<f32>>
  %r0 = "chlo.conj"(%in0) : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  check.expect_eq_const %r0, dense<[(0.5, -1.25), (-2.0, -0.125), (-0.25, 3.0)]> : tensor<3xcomplex<f32>>
  return
}
