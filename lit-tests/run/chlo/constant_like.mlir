// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %in0 = stablehlo.optimization_barrier %x0 : tensor<2x3xf32>
  %r0 = "chlo.constant_like"(%in0) {value = 2.5 : f32} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[2.5, 2.5, 2.5], [2.5, 2.5, 2.5]]> : tensor<2x3xf32>

  %x1 = stablehlo.constant dense<[(0.0, 0.0), (0.0, 0.0)]> : tensor<2xcomplex<f32>>
  %in1 = stablehlo.optimization_barrier %x1 : tensor<2xcomplex<f32>>
  %r1 = "chlo.constant_like"(%in1) {value = #complex.number<:f32 1.5, -2.0> : complex<f32>} : (tensor<2xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  check.expect_eq_const %r1, dense<[(1.5, -2.0), (1.5, -2.0)]> : tensor<2xcomplex<f32>>
  return
}
