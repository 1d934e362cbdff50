// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %shape0 = stablehlo.constant dense<[2, 2]> : tensor<2xi64>
  %r0 = stablehlo.dynamic_iota %shape0, dim = 0 : (tensor<2xi64>) -> tensor<2x2xi32>
  check.expect_eq_const %r0, dense<[[0, 0], [1, 1]]> : tensor<2x2xi32>
  return
}
