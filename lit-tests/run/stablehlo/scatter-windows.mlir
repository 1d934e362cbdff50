// RUN: hloc run %s
// RUN: hloc run %s -O0
// RUN: hloc compile %s --entry scatters -o %t.mlir && hloc run %t.mlir | FileCheck %s

// A window that hangs over either edge is dropped whole: in a kernel, in the loop for other regions, and for others.
// CHECK: result 0: tensor<5xf32> = [1.0, 8.0, 8.0, 8.0, 1.0]
!X = tensor<5xf32>
!U = tensor<3x3xf32>
!S = tensor<f32>
#windows = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>

func.func private @add(%x: !X, %u: !U) -> !X {
  %c = stablehlo.constant dense<[3, -1, 1]> : tensor<3xi32>
  %at = stablehlo.optimization_barrier %c : tensor<3xi32>
  %r = "stablehlo.scatter"(%x, %at, %u) ({
  ^bb0(%a: !S, %b: !S):
    %s = stablehlo.add %a, %b : !S
    stablehlo.return %s : !S
  }) {scatter_dimension_numbers = #windows} : (!X, tensor<3xi32>, !U) -> !X
  return %r : !X
}

func.func @scatters() -> (!X, !X, !U) {
  %x = stablehlo.constant dense<1.0> : !X
  %u = stablehlo.constant dense<7.0> : !U
  %r:2 = gradient.vjp "auto" @add(%x, %u) cotangents(%x) {diffArgIndices = dense<1> : tensor<1xi64>} : (!X, !U, !X) -> (!X, !U)
  %at = stablehlo.constant dense<[3, 255, 1]> : tensor<3xui8>
  %looped = "stablehlo.scatter"(%x, %at, %u) ({
  ^bb0(%a: !S, %b: !S):
    %v = stablehlo.broadcast_in_dim %b, dims = [] : (!S) -> tensor<2xf32>
    %s = stablehlo.reduce(%v init: %a) applies stablehlo.add across dimensions = [0] : (tensor<2xf32>, !S) -> !S
    stablehlo.return %s : !S
  }) {scatter_dimension_numbers = #windows} : (!X, tensor<3xui8>, !U) -> !X
  return %r#0, %looped, %r#1 : !X, !X, !U
}

func.func @main() {
  %r:3 = call @scatters() : () -> (!X, !X, !U)
  check.expect_eq_const %r#0, dense<[1.0, 8.0, 8.0, 8.0, 1.0]> : !X
  check.expect_eq_const %r#1, dense<[1.0, 15.0, 15.0, 15.0, 1.0]> : !X
  check.expect_eq_const %r#2, dense<[[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [1.0, 1.0, 1.0]]> : !U
  return
}
