// RUN: hloc run %s
// RUN: hloc run %s -O0

func.func @main() {
  // Updates out of range are dropped.
  %x0 = stablehlo.constant dense<[[1.0, -2.0, 3.0], [4.0, 0.5, -6.0]]> : tensor<2x3xf32>
  %y0 = stablehlo.constant dense<[1, 5, 1]> : tensor<3xi32>
  %z0 = stablehlo.constant dense<[[1.0, 1.0, 1.0], [2.0, 2.0, 2.0], [10.0, 20.0, 30.0]]> : tensor<3x3xf32>
  %in0:3 = stablehlo.optimization_barrier %x0, %y0, %z0 : tensor<2x3xf32>, tensor<3xi32>, tensor<3x3xf32>
  %r0 = "stablehlo.scatter"(%in0#0, %in0#1, %in0#2) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<2x3xf32>, tensor<3xi32>, tensor<3x3xf32>) -> tensor<2x3xf32>
  check.expect_eq_const %r0, dense<[[1.0, -2.0, 3.0], [15.0, 21.5, 25.0]]> : tensor<2x3xf32>

  %x1 = stablehlo.constant dense<[[(0.0, 1.0)], [(2.0, 0.0)]]> : tensor<2x1xcomplex<f32>>
  %y1 = stablehlo.constant dense<[0, 0]> : tensor<2xi32>
  %z1 = stablehlo.constant dense<[[(0.0, 1.0)], [(3.0, 0.0)]]> : tensor<2x1xcomplex<f32>>
  %in1:3 = stablehlo.optimization_barrier %x1, %y1, %z1 : tensor<2x1xcomplex<f32>>, tensor<2xi32>, tensor<2x1xcomplex<f32>>
  %r1 = "stablehlo.scatter"(%in1#0, %in1#1, %in1#2) ({
  ^bb0(%a: tensor<complex<f32>>, %b: tensor<complex<f32>>):
    %c = stablehlo.multiply %a, %b : tensor<complex<f32>>
    stablehlo.return %c : tensor<complex<f32>>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<2x1xcomplex<f32>>, tensor<2xi32>, tensor<2x1xcomplex<f32>>) -> tensor<2x1xcomplex<f32>>
  check.expect_eq_const %r1, dense<[[(-3.0, 0.0)], [(2.0, 0.0)]]> : tensor<2x1xcomplex<f32>>
  return
}
