// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[2.0, -2.0, -2.0, 0.0, 9.0]> : tensor<5xf32>
  %y0 = stablehlo.constant dense<[0.5, 3.0, 0.5, 0.0, -1.5]> : tensor<5xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<5xf32>, tensor<5xf32>
  %r0 = stablehlo.power %in0#0, %in0#1 : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xf32>
  %want0 = stablehlo.constant dense<[1.4142135, -8.0, 0x7FC00000, 1.0, 0.037037037]> : tensor<5xf32>
  check.expect_close %r0, %want0, max_ulp_difference = 2 : tensor<5xf32>, tensor<5xf32>

  %x1 = stablehlo.constant dense<[3, -2, 7]> : tensor<3xi32>
  %y1 = stablehlo.constant dense<[4, 5, 0]> : tensor<3xi32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<3xi32>, tensor<3xi32>
  %r1 = stablehlo.power %in1#0, %in1#1 : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
  check.expect_eq_const %r1, dense<[81, -32, 1]> : tensor<3xi32>

  %x2 = stablehlo.constant dense<[(0.5, 1.25), (-2.0, 0.125), (-0.25, -3.0), (0.0, 0.0), (0.0, 0.0)]> : tensor<5xcomplex<f64>>
  %y2 = stablehlo.constant dense<[(2.0, 0.0), (0.5, -1.0), (0.0, 1.0), (2.0, 0.0), (0.0, 0.0)]> : tensor<5xcomplex<f64>>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<5xcomplex<f64>>, tensor<5xcomplex<f64>>
  %r2 = stablehlo.power %in2#0, %in2#1 : tensor<5xcomplex<f64>>
  check.expect_almost_eq_const %r2, dense<[(-1.3125, 1.25), (20.438454417884927, 23.008846031982326), (2.3615236629461465, 4.663711297197193), (0.0, 0.0), (1.0, 0.0)]> : tensor<5xcomplex<f64>> {tolerance = 1.0e-12 : f64}
  return
}
