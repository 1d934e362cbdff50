// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %r0 = stablehlo.iota dim = 1 : tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[0.0, 1.0, 2.0], [0.0, 1.0, 2.0]]> : tensor<2x3xf32>

  %r1 = stablehlo.iota dim = 0 : tensor<2xcomplex<f32>>
  check.expect_eq_const %r1, dense<[(0.0, 0.0), (1.0, 0.0)]> : tensor<2xcomplex<f32>>
  return
}
