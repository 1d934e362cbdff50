// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // Rows past the last group are zero.
  %x0 = stablehlo.constant dense<[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0], [6.0, 7.0, 8.0], [9.0, 10.0, 11.0]]> : tensor<4x3xf32>
  %y0 = stablehlo.constant dense<[[[-5.0, -4.0], [-3.0, -2.0], [-1.0, 0.0]], [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]]> : tensor<2x3x2xf32>
  %z0 = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<4x3xf32>, tensor<2x3x2xf32>, tensor<2xi32>
  %r0 = "chlo.ragged_dot"(%in0#0, %in0#1, %in0#2) {
    ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_batching_dimensions = [], rhs_batching_dimensions = [], lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>
  } : (tensor<4x3xf32>, tensor<2x3x2xf32>, tensor<2xi32>) -> tensor<4x2xf32>
  check.expect_eq_const %r0, dense<[[-5.0, -2.0], [40.0, 52.0], [67.0, 88.0], [0.0, 0.0]]> : tensor<4x2xf32>

  %x1 = stablehlo.constant dense<[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0], [6.0, 7.0, 8.0], [9.0, 10.0, 11.0]]> : tensor<4x3xf32>
  %y1 = stablehlo.constant dense<[[-5.0, -4.0], [-3.0, -2.0], [-1.0, 0.0]]> : tensor<3x2xf32>
  %z1 = stablehlo.constant dense<[2, 1]> : tensor<2xi32>
  %in1:3 = stablehlo.optimization_barrier %x1, %y1, %z1 : tensor<4x3xf32>, tensor<3x2xf32>, tensor<2xi32>
  %r1 = "chlo.ragged_dot"(%in1#0, %in1#1, %in1#2) {
    ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_batching_dimensions = [], rhs_batching_dimensions = [], lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [1], rhs_group_dimensions = []>
  } : (tensor<4x3xf32>, tensor<3x2xf32>, tensor<2xi32>) -> tensor<2x4x2xf32>
  check.expect_eq_const %r1, dense<[[[-3.0, -2.0], [-27.0, -20.0], [-51.0, -38.0], [-75.0, -56.0]], [[-2.0, 0.0], [-5.0, 0.0], [-8.0, 0.0], [-11.0, 0.0]]]> : tensor<2x4x2xf32>
  return
}
