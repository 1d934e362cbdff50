// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  %x0 = stablehlo.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %y0 = stablehlo.constant dense<[10.0, 20.0, 30.0]> : tensor<3xf32>
  %in0:2 = stablehlo.optimization_barrier %x0, %y0 : tensor<2x1xf32>, tensor<3xf32>
  %r0 = "chlo.broadcast_add"(%in0#0, %in0#1) : (tensor<2x1xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[11.0, 21.0, 31.0], [12.0, 22.0, 32.0]]> : tensor<2x3xf32>

  %x1 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y1 = stablehlo.constant dense<[2.0, -1.0]> : tensor<2xf32>
  %in1:2 = stablehlo.optimization_barrier %x1, %y1 : tensor<2x3xf32>, tensor<2xf32>
  %r1 = "chlo.broadcast_multiply"(%in1#0, %in1#1) {broadcast_dimensions = array<i64: 0>} : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  check.expect_eq_const %r1, dense<[[2.0, -4.0, 6.0], [-4.0, -0.5, 6.0]]> : tensor<2x3xf32>

  %x2 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y2 = stablehlo.constant dense<1.0> : tensor<f32>
  %in2:2 = stablehlo.optimization_barrier %x2, %y2 : tensor<2x3xf32>, tensor<f32>
  %r2 = "chlo.broadcast_compare"(%in2#0, %in2#1) {comparison_direction = #chlo<comparison_direction LT>} : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xi1>
  check.expect_eq_const %r2, dense<[[false, true, false], [false, true, true]]> : tensor<2x3xi1>

  %x3 = stablehlo.constant dense<[[true], [false]]> : tensor<2x1xi1>
  %y3 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %z3 = stablehlo.constant dense<0.0> : tensor<f32>
  %in3:3 = stablehlo.optimization_barrier %x3, %y3, %z3 : tensor<2x1xi1>, tensor<2x3xf32>, tensor<f32>
  %r3 = "chlo.broadcast_select"(%in3#0, %in3#1, %in3#2) : (tensor<2x1xi1>, tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>
  check.expect_eq_const %r3, dense<[[1.0, -2.0, 3.0], [0.0, 0.0, 0.0]]> : tensor<2x3xf32>

  %x4 = stablehlo.constant dense<2.0> : tensor<f64>
  %y4 = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf64>
  %in4:2 = stablehlo.optimization_barrier %x4, %y4 : tensor<f64>, tensor<2xf64>
  %r4 = "chlo.broadcast_zeta"(%in4#0, %in4#1) : (tensor<f64>, tensor<2xf64>) -> tensor<2xf64>
  %want4 = stablehlo.constant dense<[1.6449340668482266, 0.6449340668482266]> : tensor<2xf64>
  check.expect_close %r4, %want4, max_ulp_difference = 4 : tensor<2xf64>, tensor<2xf64>
  return
}
