// RUN: hloc opt %s --verify-diagnostics

func.func @body_fits_no_kept_axis(%x: tensor<2x3xi32>, %init: tensor<7xi32>) -> tensor<2xi32> {
  // expected-error @+1 {{needs its body to work on scalars, not tensor<7xi32>}}
  %0 = "stablehlo.reduce"(%x, %init) ({
  ^bb0(%a: tensor<7xi32>, %b: tensor<7xi32>):
    stablehlo.return %b : tensor<7xi32>
  }) {dimensions = array<i64: 1>} : (tensor<2x3xi32>, tensor<7xi32>) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}
